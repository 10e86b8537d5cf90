package cli_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/varve-db/varve/internal/cli"
	"github.com/varve-db/varve/internal/node/nodetest"
)

func TestSavedCSVInDeclaredTables(t *testing.T) {
	s := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	const want = "sold_on,zip,qty,unit_price\n2026-02-01,\"1,5\",1200,1.234\n2026-02-13,007,3,-1234.500\n"
	for i, c := range [][]string{
		{"Sales;;;\n;;;\nSold on;ZIP;Qty;Unit price;\n01/02/2026;1,5;1.200;1,234;\n  \n;;;;\n13/02/2026; 007 ;3;-1.234,5;\n"},
		{"46054,\"1,5\",\"1,200\",1.234\n46066,007,3,(1234.5)\n"},
		{"1200\t1,234\t1,5\t1 Feb 26\n3\t-1234,5\t007\t13 Feb 26\n", "--columns=qty,unit_price,zip,sold_on"},
	} {
		for _, size := range []string{"1", "1MiB"} {
			table := fmt.Sprint("d", i, "_", len(size))
			s.Query("CREATE TABLE " + table + " (sold_on date NOT NULL, zip text, qty int, unit_price numeric(9,3))")
			run(t, append([]string{"load", "--url", s.URL, "--batch-size", size, table, file(t, "a.csv", c[0])}, c[1:]...)...).says(0, "loaded 2 events")
			run(t, "sql", "--url", s.URL, "--format=csv", "SELECT * FROM "+table+" ORDER BY 1").prints(want)
		}
	}
	run(t, "load", "--url", s.URL, "d0_1", file(t, "a.csv", "sold_on;qty\n2026-01-01;1,000\n")).says(1, "set decimal (--decimal)")
	run(t, "load", "--url", s.URL, "d0_1", file(t, "a.csv", "sold_on,\n2026-01-01,5\n")).says(1, `line 2: cell 2 holds "5", but the header gives it no name`)
	run(t, "load", "--url", s.URL, "--separator=ab", "d0_1", "-").says(2, "separator is comma")
}

func TestFormulasStayText(t *testing.T) {
	url := server(t)
	const sql = `SELECT '=1+1' AS "@a", '-5' AS b, -5 AS c, ' +x' AS d`
	run(t, "sql", url, "--format=csv", sql).prints("'@a,b,c,d\n'=1+1,-5,-5,' +x\n")
	run(t, "sql", url, "--format=csv", "--no-escape-formulas", sql).prints("@a,b,c,d\n=1+1,-5,-5,\" +x\"\n")
}

func TestParquetOutAndIn(t *testing.T) {
	s := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	url := "--url=" + s.URL
	const rows = "SELECT timestamptz '2026-01-01' + n * interval '1 hour' AS timestamp, n, (n / 8.0)::numeric(9,3) AS part, nullif(n % 2, 0) AS odd FROM generate_series(1, 100) n"
	data := run(t, "sql", url, "--format=parquet", rows).out
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	if _, err := io.WriteString(zip, data); err != nil || zip.Close() != nil {
		t.Fatal(err)
	}
	s.Query("CREATE TABLE d (timestamp timestamptz, n int, part numeric, odd int DEFAULT 9)")
	for _, table := range []string{"d", "e"} {
		run(t, "load", url, "--batch-size=1KiB", table, file(t, "rows", data)).says(0, "(parquet, ")
		run(t, "load", url, table, file(t, "rows.gz", packed.String())).says(0, "loaded 100 events")
		runWith(t, strings.NewReader(data), "load", url, table, "-").says(0, "loaded 100 events")
		if reply := s.Send(table, data); !bytes.Contains(reply.Body, []byte(`"format":"parquet"`)) {
			t.Errorf("the reply is %s", reply.Body)
		}
		run(t, "sql", url, "--format=csv", "SELECT max(timestamp), sum(n) AS n, sum(part)::int AS part, sum(odd) AS odd FROM "+table).
			prints("max,n,part,odd\n2026-01-05T04:00:00Z,20200,2525,200\n")
	}
	run(t, "load", url, "e", file(t, "rows", data[:len(data)/2])).says(1, "cut short")
}

func TestParquetThatFailsLateHasNoFooter(t *testing.T) {
	o := run(t, "sql", server(t), "--format=parquet", "SELECT n * 7919 % 1000003 * n AS a, 1 / (n - 600000) FROM generate_series(1, 600000) n")
	if o.says(1, "division by zero"); !strings.HasPrefix(o.out, "PAR1") || strings.HasSuffix(o.out, "PAR1") {
		t.Errorf("%d bytes were written, and end in %q", len(o.out), o.out[max(len(o.out)-20, 0):])
	}
}

func TestParquetIsKeptOffATerminal(t *testing.T) {
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = screen.Close(), terminal.Close() })
	var said strings.Builder
	status := cli.Main(t.Context(), []string{"sql", server(t), "--format=parquet", "SELECT 1"}, cli.Streams{In: strings.NewReader(""), Out: terminal, Err: &said})
	outcome{t, status, "", said.String()}.says(1, "send it to a file")
}

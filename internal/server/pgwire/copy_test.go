package pgwire_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/server/pgwire"
)

func TestCopyRoundTrips(t *testing.T) {
	s := start(t)
	s.Query(`CREATE TABLE t (n int, s text);
		INSERT INTO t VALUES (1, 'a,"b"'), (2, ''), (3, NULL), (4, E'x\ty\r\nz\\'), (NULL, '\.'), (6, '\N')`)
	conn := connect(t, s, "").PgConn()
	for options, want := range map[string]string{
		"(FORMAT text)":        "1\ta,\"b\"\n2\t\n3\t\\N\n4\tx\\ty\\r\\nz\\\\\n6\t\\\\N\n\\N\t\\\\.\n",
		"(FORMAT csv, HEADER)": "n,s\n1,\"a,\"\"b\"\"\"\n2,\"\"\n3,\n4,\"x\ty\r\nz\\\"\n6,\\N\n,\\.\n",
		`CSV DELIMITER ';' QUOTE '''' ESCAPE '\' NULL 'nil'`: "1;a,\"b\"\n2;\n3;nil\n4;'x\ty\r\nz\\\\'\n6;\\N\nnil;\\.\n",
		"BINARY": "",
	} {
		var out bytes.Buffer
		tag, err := conn.CopyTo(t.Context(), &out, "COPY (SELECT * FROM t ORDER BY n) TO STDOUT "+options)
		check(t, err)
		if equal(t, "the tag", tag.String(), "COPY 6"); want != "" {
			equal(t, options, out.String(), want)
		}
		s.Query("DROP TABLE IF EXISTS u; CREATE TABLE u (n int, s text)")
		tag, err = conn.CopyFrom(t.Context(), iotest.OneByteReader(&out), "COPY u FROM STDIN "+options)
		check(t, err)
		equal(t, "the tag", tag.String(), "COPY 6")
		equal(t, options, s.Query("SELECT * FROM u ORDER BY n").Lines(), s.Query("SELECT * FROM t ORDER BY n").Lines())
	}
	var out bytes.Buffer
	_, err := conn.CopyTo(t.Context(), &out, "COPY public.t (s, n) TO STDOUT (FORMAT csv, HEADER, FORCE_QUOTE (n))")
	check(t, err)
	equal(t, "some columns", strings.HasPrefix(out.String(), "s,n\n") && strings.Contains(out.String(), "\n,\"3\"\n"), true)
}

func TestCopyFrom(t *testing.T) {
	config := nodetest.Config(t)
	config.MaxEventSize = 1000
	s := startWith(t, config, pgwire.DefaultLimits())
	conn := connect(t, s, "")
	for _, c := range []struct{ options, data, want string }{
		{"", "1\t\\101\\x42\\\nC\r\n\\.\n", `[1,"AB\nC"]`},
		{"(FORMAT csv, HEADER match, FORCE_NOT_NULL (s), FORCE_NULL (n))", "\ufeffn,s\r\n\"\",", `[null,""]`},
		{"", "", ""},
		{"(FORMAT csv, HEADER match)", "s,n\n", "22P04"},
		{"", "1\ta\n2\n", "22P04"},
		{"", "1\ta\tb\n", "22P04"},
		{"", "1\ta\n\\.\n2\tb\n", "22P04"},
		{"CSV", "1,\"a\n", "22P04"},
		{"", "1\ta\nx\tb\n" + strings.Repeat("1\ta\n", 100_000), "22P02"},
		{"", "1\t\xff\n", "22021"},
		{"", "1\t" + strings.Repeat("a", 1000), "54000"},
		{"BINARY", "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x7f\xff\xff\xff", "54000"},
		{"BINARY", "1\ta\n", "22P04"},
		{"(QUOTE 'x')", "", "22023"},
		{"(ON_ERROR ignore)", "", "0A000"},
	} {
		s.Query("DROP TABLE IF EXISTS t; CREATE TABLE t (n int, s text)")
		_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(c.data), "COPY t FROM STDIN "+c.options)
		got := s.Query("SELECT * FROM t").Lines()
		if err != nil {
			got += state(err)
		}
		equal(t, c.options+" "+c.data[:min(len(c.data), 40)], got, c.want)
	}
	broken := io.MultiReader(strings.NewReader("1\ta\n"), iotest.ErrReader(errors.New("no more")))
	_, err := conn.PgConn().CopyFrom(t.Context(), broken, "COPY t FROM STDIN")
	equal(t, "a client that gives up", state(err)+s.Query("SELECT * FROM t").Lines(), "57014")
	_, err = conn.Exec(t.Context(), "COPY t TO 'rows.csv'")
	equal(t, "a file", state(err), "0A000")
	equal(t, "over HTTP", s.Ask("COPY t TO STDOUT").Error.Code, "unsupported")

	s.Send("logs", `{"timestamp": "2020-01-01T00:00:00Z", "n": 0}`)
	const many = 10_000
	rows, err := conn.CopyFrom(t.Context(), pgx.Identifier{"logs"}, []string{"timestamp", "n"}, pgx.CopyFromSlice(many, func(i int) ([]any, error) {
		return []any{time.Unix(int64(i), 0), i}, nil
	}))
	check(t, err)
	equal(t, "rows", rows, many)
	equal(t, "events", s.Query("SELECT count(*) FROM logs WHERE extract(epoch FROM timestamp) = n").Lines(), "[10000]")
}

func TestCopyKeepsTheTypesOfFields(t *testing.T) {
	s := start(t)
	s.Send("t", `{"n":500,"x":1.5,"ok":true,"s":"7","tags":["a"],"either":1}`+"\n"+`{"either":"a"}`)
	conn := connect(t, s, "").PgConn()
	const fields, types = "n, x, ok, s, tags, either", "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 't' ORDER BY 1"
	before := s.Query(types).Lines()
	for _, format := range []string{"text", "csv"} {
		var out bytes.Buffer
		_, err := conn.CopyTo(t.Context(), &out, "COPY (SELECT DISTINCT "+fields+" FROM t) TO STDOUT (FORMAT "+format+")")
		check(t, err)
		_, err = conn.CopyFrom(t.Context(), &out, "COPY t ("+fields+") FROM STDIN (FORMAT "+format+")")
		check(t, err)
	}
	equal(t, "types", s.Query(types).Lines(), before)
	equal(t, "rows", s.Query("SELECT "+fields+", count(*) FROM t GROUP BY "+fields+" ORDER BY n").Lines(), `[500,1.5,true,"7",["a"],1,3]`+"\n"+`[null,null,null,null,null,"a",3]`)

	_, err := conn.CopyFrom(t.Context(), strings.NewReader("2.5,none,007\n"), "COPY t (n, x, fresh) FROM STDIN CSV")
	check(t, err)
	equal(t, "values of other types", s.Query("SELECT n, x, fresh FROM t WHERE fresh IS NOT NULL").Lines(), `[2.5,"none","007"]`)
	_, err = conn.CopyFrom(t.Context(), strings.NewReader("x,n\n1,2\n"), "COPY t FROM STDIN CSV HEADER")
	equal(t, "no list of fields", state(err), "42601")

	s.Send("ids", `{"id":1.5}`)
	_, err = conn.CopyFrom(t.Context(), strings.NewReader("9007199254740993,1,2\n"), `COPY ids (id, "ID", userId) FROM STDIN (FORMAT csv, FORCE_NULL (userId))`)
	check(t, err)
	s.Query("INSERT INTO ids (id) VALUES ('9007199254740995')")
	equal(t, "names and digits", s.Query(`SELECT _event - 'timestamp' FROM ids WHERE id > 2 ORDER BY _version`).Lines(), `[{"ID":1,"id":9007199254740993,"userId":2}]`+"\n"+`[{"id":9007199254740995}]`)
	_, err = conn.CopyFrom(t.Context(), strings.NewReader("0.3333333333333333333\n"), "COPY ids (id) FROM STDIN")
	check(t, err)
	equal(t, "a long decimal", s.Query("SELECT pg_typeof(id) FROM ids LIMIT 1").Lines(), `["double precision"]`)
	_, err = conn.CopyFrom(t.Context(), strings.NewReader(""), "COPY ids (fresh) FROM STDIN BINARY")
	equal(t, "a new field in binary", state(err), "42703")
}

func TestEveryTypeOfColumnComesBackByCopy(t *testing.T) {
	s := start(t)
	s.Query(`CREATE TABLE t AS SELECT true a, 1 b, 1.5::float8 c, 1.50 d, 'x' e, '[1]'::jsonb f, date '2026-01-02' g, timestamp '2026-01-02 03:04' h,
		timestamptz '2026-01-02 03:04Z' i, interval '1 day' j, sketch(n) k, hll(n) l FROM generate_series(1, 3) n`)
	conn := connect(t, s, "").PgConn()
	for _, format := range []string{"text", "csv", "binary"} {
		s.Query("DROP TABLE IF EXISTS u; CREATE TABLE u AS SELECT * FROM t WHERE false")
		var out bytes.Buffer
		_, err := conn.CopyTo(t.Context(), &out, "COPY t TO STDOUT (FORMAT "+format+")")
		check(t, err)
		_, err = conn.CopyFrom(t.Context(), &out, "COPY u FROM STDIN (FORMAT "+format+")")
		check(t, err)
		equal(t, format, s.Query("SELECT *, hll_count(l) FROM u").Lines(), s.Query("SELECT *, 3 FROM t").Lines())
	}
}

func TestCopyFromArchive(t *testing.T) {
	s := start(t)
	s.Query(`CREATE TABLE t () WITH (archive = on); CREATE RULE odd ON t WHERE n % 2 = 1 DO EXCLUDE; INSERT INTO t (n) SELECT generate_series(1, 9)`)
	conn := connect(t, s, "")
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeSimpleProtocol, pgx.QueryExecModeDescribeExec} {
		for end, want := range map[string]string{"ROLLBACK": "[0]", "COMMIT": "[5]"} {
			s.Query("DROP TABLE IF EXISTS back; CREATE TABLE back ()")
			var tags []string
			for _, sql := range []string{"BEGIN", "COPY back FROM ARCHIVE t WHERE _rule = 'odd'", end} {
				rows, err := conn.Query(t.Context(), sql, mode)
				check(t, err)
				rows.Close()
				check(t, rows.Err())
				tags = append(tags, rows.CommandTag().String())
			}
			equal(t, "the tags", strings.Join(tags, ", "), "BEGIN, COPY 5, "+end)
			s.Expect("SELECT count(*) FROM back", want)
		}
	}
	_, err := conn.Exec(t.Context(), "COPY back FROM ARCHIVE nothing")
	equal(t, "an unknown archive", state(err), "42P01")
}

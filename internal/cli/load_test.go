package cli_test

import (
	"strings"
	"testing"
)

func TestLoadIntoDeclaredTable(t *testing.T) {
	rows := "code,price\n" + strings.Repeat("007,0.1\n", 20)
	for _, target := range []string{"--data=" + t.TempDir(), server(t)} {
		run(t, "load", target, "d", file(t, "empty", "")).says(0, "") // which makes the data folder
		run(t, "sql", target, "CREATE TABLE d (code text, price numeric(5,2))").says(0, "")
		load := func(row string, more ...string) outcome {
			return run(t, append([]string{"load", target, "--batch-size=64", "d", file(t, "d.csv", rows+row+strings.Repeat("1.50,1\n", 40))}, more...)...)
		}
		load("bad,1.2.3\n").says(1, `line 22: column "price": "1.2.3" is not a valid numeric`)
		run(t, "sql", target, "--format=csv", "SELECT DISTINCT code FROM d").prints("code\n007\n")
		load("bad,1.234\n", "--resume").says(0, "checked against the table's columns")
		run(t, "sql", target, "--format=csv", "SELECT code, sum(price) FROM d GROUP BY 1 ORDER BY 1").prints("code,sum\n007,2.00\n1.50,40.00\nbad,1.23\n")
	}
}

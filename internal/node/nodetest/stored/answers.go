package stored

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/node/nodetest"
)

// A file of answers has paragraphs, each a line of SQL and then its answer.

// longAnswer is the size from which rows are kept as their number, their digest, and their start.
const longAnswer = 1500

func answer(s *nodetest.Server, sql string) string {
	reply := s.Ask(sql, "cache", false)
	if reply.Error.Code != "" {
		return "error " + reply.Error.Code
	}
	rows := reply.Lines()
	if len(rows) > longAnswer {
		rows = fmt.Sprintf("%d rows, SHA-256 %x\n%.300s…", len(reply.Rows), sha256.Sum256([]byte(rows)), rows)
	}
	return strings.TrimSpace(fmt.Sprintf("%v\n%s", reply.Columns[:min(len(reply.Columns), 24)], rows))
}

// Record writes a file with what a server answers to some statements.
func (f Format) Record(t testing.TB, s *nodetest.Server, name string, statements []string) {
	var paragraphs []string
	for _, sql := range statements {
		paragraphs = append(paragraphs, sql+"\n"+answer(s, sql))
	}
	Must(t, os.WriteFile(f.Path(name), []byte(strings.Join(paragraphs, "\n\n")+"\n"), 0o600))
}

func (f Format) replay(t testing.TB, s *nodetest.Server, name string) {
	text, err := os.ReadFile(f.Path(name))
	Must(t, err)
	for paragraph := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		if sql, want, _ := strings.Cut(paragraph, "\n"); want == "" {
			t.Errorf("%s has no answer to %s", name, sql)
		} else if got := answer(s, sql); got != want {
			t.Errorf("%s: %s\n got %s\nwant %s", name, sql, got, want)
		}
	}
}

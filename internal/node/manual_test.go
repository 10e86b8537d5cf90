package node_test

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/statement"
)

var rewriteManual = flag.Bool("rewrite-manual", false, "write docs/functions.md afresh")

const (
	manualPath   = "../../docs/functions.md"
	exampleEvent = `{"timestamp":"2026-03-01T10:07:00Z","message":"Request timed out"}`
	manualHead   = "# Functions and operators\n\n" +
		"<!-- Generated from internal/function by: go test ./internal/node -run TestManualIsCurrent -rewrite-manual -->\n\n" +
		"They mean what they do in PostgreSQL, apart from what is said here and in [SQL](sql.md).\n" +
		"Each example is what follows `SELECT`; in its result, `;` separates rows. The table `logs` holds one event:\n" +
		"`" + exampleEvent + "`.\n"
)

// rowsAsText gathers a result in the form of function.Entry's.
type rowsAsText struct{ rows []string }

func (*rowsAsText) Start([]column.Heading) error { return nil }

func (r *rowsAsText) Rows(batch *column.Batch) error {
	for row := range batch.N {
		cells := slices.Repeat([]string{"NULL"}, len(batch.Vectors))
		for i, v := range batch.Vectors {
			if !v.IsNull(row) {
				cells[i] = string(v.Value(row).Text(nil))
			}
		}
		r.rows = append(r.rows, strings.Join(cells, ", "))
	}
	return nil
}

func TestManualExamples(t *testing.T) {
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	server.Send("logs", exampleEvent)
	for _, topic := range function.Manual() {
		for _, entry := range topic.Entries {
			var out rowsAsText
			_, err := server.Runner.Run(t.Context(), statement.Request{Tenant: schema.DefaultTenant, SQL: "SELECT " + entry.Example}, &out)
			if got := strings.Join(out.rows, "; "); err != nil || got != entry.Result {
				t.Errorf("SELECT %s gives %q, %v; want %q", entry.Example, got, err, entry.Result)
			}
		}
	}
}

func TestManualHasEveryFunction(t *testing.T) {
	words, described := regexp.MustCompile(`\w+|[^\w\s(),]+`), map[string]bool{}
	for _, topic := range function.Manual() {
		for _, entry := range topic.Entries {
			if entry.Description == "" {
				t.Errorf("%s has no description", entry.Usage)
			}
			for _, word := range words.FindAllString(entry.Usage, -1) {
				described[word] = true
			}
		}
	}
	for _, name := range function.Names() {
		if twin, isJSON := strings.CutPrefix(name, "json_"); !described[name] && (!isJSON || !described["jsonb_"+twin]) {
			t.Errorf("%s is in no entry of the manual", name)
		}
	}
}

func TestManualIsCurrent(t *testing.T) {
	page := []byte(manualHead + "\n")
	for i, topic := range function.Manual() {
		page = fmt.Appendf(page, "%s[%s](#%s)", strings.Repeat(" · ", min(i, 1)), topic.Title, strings.ToLower(strings.ReplaceAll(topic.Title, " ", "-")))
	}
	page = append(page, '\n')
	cell := strings.NewReplacer("|", `\|`).Replace
	for _, topic := range function.Manual() {
		page = fmt.Appendf(page, "\n%s\n\n| Usage | Meaning | Example | Result |\n|---|---|---|---|\n", strings.TrimSpace("## "+topic.Title+"\n\n"+topic.Introduction))
		for _, e := range topic.Entries {
			page = fmt.Appendf(page, "| `%s` | %s | `%s` | `%s` |\n", cell(e.Usage), cell(e.Description), cell(e.Example), cell(e.Result))
		}
	}
	if *rewriteManual {
		if err := os.WriteFile(manualPath, page, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if kept, err := os.ReadFile(manualPath); err != nil || string(kept) != string(page) {
		t.Errorf("docs/functions.md is stale (%v); run this test with -rewrite-manual", err)
	}
}

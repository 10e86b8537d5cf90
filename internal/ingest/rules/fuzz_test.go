package rules

import (
	"encoding/json"
	"regexp"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/schema"
)

func eachValue(e *column.Events, visit func(row uint32, name string, v column.Value)) {
	for _, c := range e.Columns {
		for i, row := range c.Rows {
			visit(row, c.Name, c.Values.Value(i))
		}
	}
	for i, row := range e.Loose.Rows {
		visit(row, string(e.Loose.Name(i)), e.Loose.Value(i))
	}
}

// FuzzRedact takes events through each kind of redaction, which reads both their JSON and their lines.
// The events must stay whole and well formed, and hold nothing that the rule names.
func FuzzRedact(f *testing.F) {
	hidden, digits := new(schema.Redacted), regexp.MustCompile(`[0-9]{4}`)
	named := func(name string) []schema.FieldName { return []schema.FieldName{{Name: name}} }
	kinds := []struct {
		rule  schema.Rule
		leaks func(name string, v column.Value) bool
	}{
		{schema.Rule{Text: "whole", Fields: named("pw"), With: hidden}, func(name string, v column.Value) bool {
			return named("pw")[0].Covers(name) && string(v.Bytes) != schema.Redacted
		}},
		{schema.Rule{Text: "nested", Fields: named("user.id")}, func(name string, _ column.Value) bool { return named("user.id")[0].Covers(name) }},
		{schema.Rule{Text: "part", Fields: named("card"), Matching: digits.String(), With: hidden}, func(name string, v column.Value) bool {
			return name == "card" && v.Type != column.JSON && v.Type != column.Sketch && digits.Match(v.Text(nil))
		}},
		{schema.Rule{Text: "all", Matching: digits.String(), With: hidden}, func(_ string, v column.Value) bool {
			return v.Type == column.Text && digits.Match(v.Bytes)
		}},
	}
	for kind := range kinds {
		f.Add(uint8(kind), []byte(`{"pw":"hunter","card":41112222,"user":[{"id":"a\"12345"},[{"ID":{"x":[]}}],"]"],"message":"é pw=hunter card: '4111'"}`+"\n"+
			`{"PW":{"a":[1]},"card":["1234\n",5678],"user":{"id":7},"message":"{\"user\":{\"id\":5},\"log\":\"{\\\"pw\\\":\\\"b\\\"}\"}"}`+"\n"+`{"pw":"cut`))
	}
	parser, engine, now := intake.Parser{Limits: budget.DefaultLimits()}, &Engine{MaxGrowth: 64 << 20}, time.Unix(1_770_000_000, 0)
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		batch, err := parser.Parse(data, intake.Options{Format: "ndjson"}, now)
		if err != nil {
			return
		}
		defer batch.Release()
		chosen, rows, table := kinds[int(kind)%len(kinds)], len(batch.Times), catalog.Table{Table: schema.Table{ID: 1, Name: "t"}}
		if rows == 0 {
			return
		}
		chosen.rule.ID, chosen.rule.Action = 1, schema.Redact
		table.Rules = []schema.Rule{chosen.rule}
		result, err := engine.Apply(t.Context(), Batch{Table: table, Events: &batch.Events, Now: now})
		if err != nil || len(result.Outlets[0].Events.Times) != rows {
			t.Fatalf("%d events were not all kept: %v", rows, err)
		}
		type cell struct {
			row  uint32
			name string
		}
		seen := map[cell]bool{}
		eachValue(result.Outlets[0].Events, func(row uint32, name string, v column.Value) {
			if seen[cell{row, name}] || v.Type == column.JSON && !json.Valid(v.Bytes) || v.Type == column.Text && !utf8.Valid(v.Bytes) || chosen.leaks(name, v) {
				t.Fatalf("after the rule %s, %q in row %d is %q", chosen.rule.Text, name, row, v.Text(nil))
			}
			seen[cell{row, name}] = true
		})
	})
}

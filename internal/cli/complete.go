package cli

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/client"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/sql"
)

var (
	keywords = strings.Fields(`SELECT FROM WHERE GROUP ORDER BY HAVING LIMIT OFFSET DISTINCT JOIN LEFT USING UNION WITH BETWEEN LIKE ILIKE
		INTERVAL CASE WHEN THEN ELSE FILTER OVER PARTITION DESC NULL EXPLAIN ANALYZE CREATE TABLE VIEW INSERT INTO VALUES DROP VACUUM`)
	beforeTable = regexp.MustCompile(`(?i)(\b(from|join|into|table|view|vacuum)|\\d)\s+\S*$`)
	lastWord    = regexp.MustCompile(`\S*$`)
	lastName    = regexp.MustCompile(`"[^"]*$|[\pL\pN_.]*$`)
)

// completions returns what the last word before the cursor could become. The editor takes all since the last space as that word.
func completions(ctx context.Context, server *client.Client, entry, before string) (words []string) {
	const patience, mostTables = 2 * time.Second, 8
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	tables, _ := server.Tables(ctx) // without a server there are still keywords
	var names []string
	if beforeTable.MatchString(before) {
		for _, t := range tables {
			names = append(names, sql.Spell(t.Name))
		}
		tables = nil
	} else {
		names = slices.Concat(keywords, slices.DeleteFunc(function.Names(), func(name string) bool { return sql.Spell(name) != name }))
	}
	// The fields are those of the tables that the entry names, or before it names any, of the first few.
	if named := slices.DeleteFunc(slices.Clone(tables), func(t client.Table) bool {
		return !regexp.MustCompile(`(?i)(^|[^\pL\pN_])` + regexp.QuoteMeta(t.Name) + `($|[^\pL\pN_])`).MatchString(entry)
	}); len(named) > 0 {
		tables = named
	}
	for _, t := range tables[:min(len(tables), mostTables)] {
		described, _ := server.Table(ctx, t.Name)
		for _, f := range described.Fields {
			names = append(names, sql.Spell(f.Name))
		}
	}
	word := lastWord.FindString(before)
	typed := lastName.FindString(word)
	alias, _, _ := strings.Cut(typed, ".")
	for _, name := range names {
		for _, full := range []string{name, alias + "." + name}[:1+min(strings.Count(typed, "."), 1)] {
			if strings.HasPrefix(strings.ToLower(full), strings.ToLower(typed)) && render.Escape(full) == full {
				words = append(words, strings.TrimSuffix(word, typed)+full)
				break
			}
		}
	}
	// A name that only fits behind an alias is not offered beside one that fits as it is.
	if direct := slices.DeleteFunc(slices.Clone(words), func(w string) bool { return !slices.Contains(names, w[len(word)-len(typed):]) }); len(direct) > 0 {
		words = direct
	}
	slices.Sort(words)
	return slices.Compact(words)
}

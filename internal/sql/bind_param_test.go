package sql_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

func bind(t *testing.T, text string, env sql.Env) *sql.Query {
	t.Helper()
	env.Version, env.Tables = sql.Latest, []schema.Table{{Name: "logs"}}
	env.Fields = func(schema.Table) (*schema.Fields, error) { return new(schema.Fields), nil }
	env.Rows = func(schema.Table) int64 { return 1 }
	statements, err := sql.Parse(text, budget.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	command, err := statements[0].Bind(env)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return command.(*sql.Query)
}

func TestParametersTakeTheTypesOfTheirUses(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT $1, $2 + 1, $3::date":                                                             "[text bigint date]",
		"SELECT 1 FROM logs WHERE timestamp > $2 LIMIT $1":                                        "[bigint timestamptz]",
		"SELECT 1 FROM logs WHERE _version = ANY($1) OR field($2) = ANY($3)":                      "[bigint[] text text[]]",
		"SELECT 1 FROM logs WHERE field('m') LIKE ANY($1) AND search($2)":                         "[text[] text]",
		"SELECT 1 FROM logs WHERE $1 IS NULL OR _version IN ($1, $2)":                             "[bigint bigint]",
		"SELECT 1 FROM logs WHERE field('m') ~ $1 AND field('ip') << $2":                          "[text inet]",
		"SELECT time_bucket($1, timestamp), approx_percentile(_version, $2) FROM logs GROUP BY 1": "[interval double precision]",
		"SELECT percentile_cont($1) WITHIN GROUP (ORDER BY _version) FROM logs":                   "[double precision]",
		"SELECT now() - $1::interval, 1 || $2, _event @> $3, _event -> $4 FROM logs":              "[interval text jsonb text]",
		"SELECT sum(_version) OVER (ROWS $1 PRECEDING) FROM logs":                                 "[bigint]",
	} {
		var types []column.Type
		if bind(t, text, sql.Env{ParamTypes: &types}); fmt.Sprintf("%v", types) != want {
			t.Errorf("%s: got %v, want %s", text, types, want)
		}
	}
}

func TestDeclaredParametersKeepTheirTypes(t *testing.T) {
	types := []column.Type{column.Float}
	if q := bind(t, "SELECT $1 + 1", sql.Env{ParamTypes: &types}); q.Headings[0].Type != column.Float {
		t.Errorf("got %v", q.Headings)
	}
}

func TestOnlyPlansThatDependOnTheZoneDifferByIt(t *testing.T) {
	for key, depends := range map[string]bool{
		"date_trunc('day', timestamp)": true, "timestamp::date": true, "timestamp + interval '1 day'": true, "extract(hour FROM timestamp)": true,
		"to_char(timestamp, 'HH24')": true, "timestamp::text": true, "time_bucket('1 day', timestamp)": false, "_version::text": false,
	} {
		text := "SELECT count(*) FROM logs GROUP BY " + key
		here, there := bind(t, text, sql.Env{Zone: time.FixedZone("west", -3600)}), bind(t, text, sql.Env{Zone: time.FixedZone("east", 3600)})
		if differ := here.Root.Input.PartialID() != there.Root.Input.PartialID(); differ != depends {
			t.Errorf("%s: differ is %v", key, differ)
		}
	}
}

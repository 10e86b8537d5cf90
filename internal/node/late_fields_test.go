package node_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/node/nodetest"
)

func TestAViewServesWhileItsFieldsComeAndWiden(t *testing.T) {
	server := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	for i, query := range []string{
		"SELECT sum(price) FROM %s",
		"SELECT count(*) FROM %s WHERE coalesce(env, 'prod') = 'prod'",
		"SELECT lower(coalesce(env, 'none')), count(*) FROM %s GROUP BY 1",
		"SELECT coalesce(env, k), count(*) FROM %s GROUP BY 1",
		"SELECT concat(k, env), count(*) FROM %s GROUP BY 1",
		"SELECT sum(n + coalesce(m, 0)) AS other, sum(n / nullif(m, 0)) FROM %s",
		"SELECT count(*) FROM %s WHERE status >= 500",
	} {
		table := fmt.Sprint("t", i)
		query = fmt.Sprintf(query, table)
		server.Query(fmt.Sprintf("CREATE TABLE %s (); ALTER TABLE %[1]s ALTER price TYPE numeric; CREATE MATERIALIZED VIEW v%d AS %s", table, i, query))
		server.Send(table, `{"k":"a","n":4,"price":19.99,"status":500}`+"\n"+`{"status":"-"}`)
		server.Send(table, `{"k":"a","n":4,"m":2,"price":20,"status":0.5,"env":"dev"}`)
		if plan := server.Query("EXPLAIN " + query).Lines(); !strings.Contains(plan, "Rollup: v") {
			t.Errorf("%s:\n%s", query, plan)
		}
		got := server.Query(query + " ORDER BY 1").Lines()
		if want := server.Query(query+" ORDER BY 1", "rollups", false).Lines(); got != want {
			t.Errorf("%s gives %s, want %s", query, got, want)
		}
	}
}

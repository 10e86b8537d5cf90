//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/node/nodetest/script"
)

// tenantsOf makes an operator's token, and returns what makes a new tenant and gives a client of it.
func tenantsOf(t *testing.T, s server) func(name string) *nodetest.Server {
	operator := nodetest.At(t, "http://"+s.HTTP, "")
	post := func(path, body string) (made struct{ Secret string }) {
		reply := operator.Do(http.MethodPost, "/api/v1/"+path, []byte(body))
		if reply.Status != http.StatusOK || json.Unmarshal(reply.Body, &made) != nil {
			t.Fatalf("%s: %s", path, reply.Body)
		}
		return made
	}
	operator.Token = post("tokens", `{"scopes":["operator"]}`).Secret
	return func(name string) *nodetest.Server {
		post("tenants", fmt.Sprintf(`{"name":%q}`, name))
		return nodetest.At(t, operator.URL, post("tokens", fmt.Sprintf(`{"tenant":%q,"scopes":["read","write","admin"]}`, name)).Secret)
	}
}

// TestScriptsOnThreeReaders plays every script on a cluster, a tenant to a case. A few are written for a clock that
// stands still, and so go astray here. Those must go astray at the same steps on a node that calls no reader.
func TestScriptsOnThreeReaders(t *testing.T) {
	t.Parallel()
	flags := []string{"--fragment-rows", "2", "--inline-size", "0", "--spread-rows", "0", "--reader-timeout", "1m"}
	c := startCluster(t)
	for range 3 {
		c.Start("reader", flags...)
	}
	newTenant := tenantsOf(t, c.Start("writer", flags...).server)
	alone := "http://" + c.Start("writer", "--fragment-rows", "2", "--spread-rows", "1000000000").HTTP
	play := func(c *script.Case, s *nodetest.Server, spread bool) (places, failures []string) {
		p := &script.Player{Server: s, Spread: spread, Settle: func() { s.Query("VACUUM") }, Fail: func(format string, args ...any) {
			places, failures = append(places, fmt.Sprint(args[0])), append(failures, fmt.Sprintf(format, args...))
		}}
		p.Play(c)
		return places, failures
	}
	cases, astray := script.Read(t, "../internal/node/testdata/scripts"), 0
	for i, c := range cases {
		if places, failures := play(c, newTenant(fmt.Sprint("spread", i)), true); len(places) > 0 {
			astray++
			if same, _ := play(c, nodetest.At(t, alone, newTenant(fmt.Sprint("alone", i)).Token), false); !slices.Equal(places, same) {
				t.Errorf("%s: one node goes astray at %q, and the cluster here:\n%s", c.Name, same, strings.Join(failures, "\n"))
			}
			t.Logf("%s needs the clock at %q", c.Name, places)
		}
	}
	if astray > len(cases)/10 {
		t.Errorf("%d of %d cases go astray, which is too many for the clock to explain", astray, len(cases))
	}
}

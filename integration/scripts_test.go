//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/node/nodetest/script"
)

// tenantsOf makes an operator's token, and returns what makes a new tenant and gives a client of it.
func tenantsOf(t *testing.T, s server) func(name string) *nodetest.Server {
	operator := nodetest.At(t, "http://"+s.HTTP, "")
	post := func(path, body string) (made struct{ Secret string }) {
		reply := operator.Do(http.MethodPost, "/api/v1/"+path, []byte(body))
		if reply.Status != http.StatusOK || json.Unmarshal(reply.Body, &made) != nil {
			t.Errorf("%s: %s", path, reply.Body)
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
	play := func(c *script.Case, s *nodetest.Server, spread, compact bool) (places, failures []string) {
		p := &script.Player{Server: s, Spread: spread, Settle: func() {}, Fail: func(format string, args ...any) {
			places, failures = append(places, fmt.Sprint(args[0])), append(failures, fmt.Sprintf(format, args...))
		}}
		if compact {
			p.Settle = sync.OnceFunc(func() { s.Query("VACUUM") })
		}
		p.Play(c)
		return places, failures
	}
	// VACUUM waits some seconds for the other nodes' pins, so a case has at most one put in, and the cases run side by side.
	var playing errgroup.Group
	var astray atomic.Int64
	playing.SetLimit(24)
	cases := script.Read(t, "../internal/node/testdata/scripts")
	for i, c := range cases {
		playing.Go(func() error {
			if places, failures := play(c, newTenant(fmt.Sprint("spread", i)), true, i%2 == 0); len(places) > 0 {
				astray.Add(1)
				if same, _ := play(c, nodetest.At(t, alone, newTenant(fmt.Sprint("alone", i)).Token), false, false); !slices.Equal(places, same) {
					t.Errorf("%s: one node goes astray at %q, and the cluster here:\n%s", c.Name, same, strings.Join(failures, "\n"))
				}
				t.Logf("%s needs the clock at %q", c.Name, places)
			}
			return nil
		})
	}
	if _ = playing.Wait(); astray.Load() > int64(len(cases)/10) {
		t.Errorf("%d of %d cases go astray, which is too many for the clock to explain", astray.Load(), len(cases))
	}
}

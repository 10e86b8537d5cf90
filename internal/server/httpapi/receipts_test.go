package httpapi_test

import (
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/server/httpapi"
)

func TestOnlyAFollowersLastReceiptIsKeptLong(t *testing.T) {
	clock := new(nodetest.Clock)
	s := nodetest.StartApart(t, t.TempDir(), nodetest.Config(t), clock.Now, nil)
	s.Query("CREATE TABLE declared (n int)")
	keys := map[string]bool{} // whether each is to stay
	for _, table := range []string{"events", "declared"} {
		for i, key := range []string{
			httpapi.LoadKey("followed", 1, "0010:ab"), httpapi.LoadKey("followed", 1, "0020:cd"), httpapi.LoadKey("followed", 2, "0005:ef"),
			httpapi.LoadKey("other", 1, "0010:ab"), httpapi.LoadKey("whole", 1, "0"), httpapi.LoadKey("whole", 1, "1"),
		} {
			answered(t, s.Do("POST", "/api/v1/tables/"+table+"/events", []byte(`{"n":1}`), "Idempotency-Key", key), 200)
			keys[table+" "+key] = i >= 2
		}
	}
	clock.Advance(catalog.SupersededTime)
	for name, stays := range keys {
		table, key, _ := strings.Cut(name, " ")
		if receipt, err := s.Storage.Catalog.Receipt(t.Context(), schema.DefaultTenant, table, key); err != nil || receipt != nil != stays {
			t.Errorf("%s has the receipt %v: %v", name, receipt, err)
		}
	}
}

// A DELETE could not reach it there.
func TestAReceiptQuotesNoValue(t *testing.T) {
	s := start(t)
	for _, quoted := range []bool{true, false} {
		reply := s.Do("POST", "/api/v1/tables/t/events", []byte(`{"timestamp":"a secret"}`), "Idempotency-Key", "k")
		if len(reply.Warnings) != 1 || strings.Contains(reply.Warnings[0], "a secret") != quoted {
			t.Errorf("got %s", reply.Body)
		}
	}
}

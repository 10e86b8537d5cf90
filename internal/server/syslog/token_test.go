package syslog_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/server/syslog"
)

func TestAMessagesTokenChoosesItsTenantAndIsNotStored(t *testing.T) {
	r := start(t, time.Minute, nil)
	shop, bank := r.As("shop", access.Admin), r.As("bank", access.Admin)
	tokens := strings.NewReplacer("SHOP", r.As("shop", access.Write).Token, "BANK", bank.Token, "READER", r.As("shop", access.Read).Token)
	r.send("udp", tokens.Replace("SHOP <14>app: a"))
	r.send("tcp", tokens.Replace(`SHOP <14>app: b
<14>1 - - app - - [varve token="BANK"] c
<14>1 - - app - - [x@1 k="v"][varve@32473 token="SHOP"] d
<14>app: no token
READER <14>app: too weak
<14>1 - - app - - - [varve token="SHOP"] quoted in a message
<14>1 - - app - - [varve token="varve_aaaaaaaaaaaa_aaaaaaaaaaaaaaaaaaaaaaaaaa"] unknown
`))
	r.await("messages_total", 8)
	r.stop()
	shop.Expect("SELECT string_agg(message, '' ORDER BY message) FROM logs", `["abd"]`)
	bank.Expect("SELECT message FROM logs", `["c"]`)
	if stored := string(shop.Query("SELECT * FROM logs").Body) + string(bank.Query("SELECT * FROM logs").Body); strings.Contains(stored, access.SecretPrefix) || !strings.Contains(stored, `"v"`) {
		t.Errorf("stored: %s", stored)
	}
	if dropped := r.metric("dropped_total"); dropped != 4 {
		t.Errorf("%d were dropped, want 4", dropped)
	}
}

func TestMessagesWithoutATokenCanBeGivenATenant(t *testing.T) {
	r := start(t, time.Minute, func(s *syslog.Settings, _ *node.Config) { s.SyslogTenant = "shop" })
	shop, bank := r.As("shop", access.Admin), r.As("bank", access.Admin)
	r.send("tcp", "<14>app: a\n"+bank.Token+" <14>app: b\n"+r.As("bank", access.Read).Token+" <14>app: c\n")
	r.await("messages_total", 3)
	r.stop()
	shop.Expect("SELECT message FROM logs", `["a"]`)
	bank.Expect("SELECT message FROM logs", `["b"]`)
}

func TestOnlyADeletedTenantIsRefused(t *testing.T) {
	s := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	if err := s.Access.CheckStillTenant(t.Context(), "gone"); !fault.Is(err, fault.NotFound) {
		t.Errorf("a tenant that does not exist gives %v", err)
	}
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	for _, tenant := range []string{"default", "gone"} {
		if err := s.Access.CheckStillTenant(late, tenant); err != nil {
			t.Errorf("a catalog that does not answer gives %v, for which the messages of %s would be dropped", err, tenant)
		}
	}
}

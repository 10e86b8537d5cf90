package query

import (
	"bytes"
	"context"
	"encoding/gob"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/cluster"
	"github.com/varve-db/varve/internal/fault"
)

// The procedures that nodes answer for each other's roots.
const shareProcedure, purgeProcedure = "share", "purge"

const (
	// sharesPerQuery is how many shares a node works on for each query that it may run as a root.
	sharesPerQuery = 4
	// shareWait is how long a share waits for a place, before it is refused and goes elsewhere.
	shareWait = time.Second
)

// Procedures returns what other nodes may call on this one.
func (r *Root) Procedures() map[string]cluster.Procedure {
	// Shares have places of their own. If they took those of queries, two roots that were full would each wait for the other.
	places := access.NewPool(sharesPerQuery*int64(r.limits.MaxQueries), func(l access.Limits) int64 { return sharesPerQuery * int64(l.Queries) })
	return map[string]cluster.Procedure{
		shareProcedure: func(ctx context.Context, body []byte, send func([]byte) error) error {
			return r.answer(ctx, places, body, send)
		},
		purgeProcedure: func(ctx context.Context, tenant []byte, _ func([]byte) error) error {
			return r.Purge(ctx, string(tenant))
		},
	}
}

// answer does a share of another root's scan, on the terms of that root's caller. The root's snapshot keeps the fragments from being collected.
func (r *Root) answer(ctx context.Context, places *access.Pool, body []byte, send func([]byte) error) error {
	var asked request
	if err := gob.NewDecoder(bytes.NewReader(body)).Decode(&asked); err != nil || asked.Caller == nil {
		return fault.Unavailable.New("not_understood", "the reader does not understand the request")
	}
	caller := asked.Caller
	waiting, cancel := context.WithTimeout(ctx, shareWait)
	defer cancel()
	if places.Acquire(waiting, caller, 1) != nil {
		return fault.Unavailable.New("busy", "the reader is working on all the %d shares that it may", places.Size(caller))
	}
	defer places.Release(caller, 1)
	account := r.Account(caller, r.limits.MaxQueryMemory)
	defer account.Close()
	if err := account.Resize(new(int), 2*len(body)); err != nil { // as it came, and decoded
		return err
	}
	claim := caller.Claim()
	claim.Cores, claim.Interactive = caller.Limits.Cores, true
	ctx, work, err := r.Turns.Begin(access.With(ctx, caller), claim)
	if err != nil {
		return err
	}
	defer func() { r.Ledger.Add(caller.Tenant, access.Usage{QueryTime: work.End()}) }()
	r.storage.Prefetch(ctx, asked.Fragments, r.Cache)
	file := r.Disk.Open()
	defer file.Close()
	return r.newRun(source{Root: r}, account, file, asked.UseCache).Answer(ctx, asked.Work, asked.Fragments, func(parcel []byte) error {
		return work.MayBlock(func() error { return send(parcel) })
	})
}

// PurgePeers has every other node do what Purge does, and lists those on which that failed.
func (r *Root) PurgePeers(ctx context.Context, tenant string) (failed []string) {
	if r.Peers == nil {
		return nil
	}
	for _, member := range r.Peers.Broadcast(ctx, purgeProcedure, []byte(tenant)) {
		failed = append(failed, member.ID)
	}
	return failed
}

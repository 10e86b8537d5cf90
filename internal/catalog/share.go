package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"
)

// Each round, a node reads all heads, and then registers a claim: "I have these pins, and any later
// one is no older than the heads were at this time". It then reads the claims of all. Heads that it had
// read before the earliest of their times, lowered to their pins, are what no node can come to need.
//
// A claim expires by the catalog's clock. A node that is stopped for longer may find its versions collected,
// which is an error from the catalog or a missing fragment, and never a smaller answer.

const (
	claimKind = "pins"
	// A claim lasts claimRounds. Those of other nodes may have expired in an outage of the catalog, so after one they get graceRounds to renew them.
	claimRounds = 30
	graceRounds = 7
	leaveTime   = 3 * time.Second
)

// Sharing sets up Share. All of it is optional.
type Sharing struct {
	Node   string        // names the claim
	Period time.Duration // of a round; the default is a second
	Log    *slog.Logger
	// OnLoss is called when the catalog has lost commits of a tenant.
	OnLoss func(tenant string)
	// Warm is given the fragments that queries would need if the catalog went out of reach.
	Warm func(context.Context, []*Fragment)
}

// A Notifier is a Catalog that other processes commit to.
type Notifier interface {
	// Listen tells of tenants that have new versions, until ctx ends. It may miss some.
	Listen(ctx context.Context, changed func(tenant string))
}

// A claim is stored as JSON.
type claim struct {
	Since time.Time        `json:"since"`
	Pins  map[string]floor `json:"pins,omitempty"` // by tenant
}

type floor struct {
	Version int64 `json:"version"`
	Epoch   int64 `json:"epoch"`
}

func (f floor) lower(other floor) floor {
	return floor{min(f.Version, other.Version), min(f.Epoch, other.Epoch)}
}

func (t *tenantState) floor() floor {
	lowest := floor{math.MaxInt64, math.MaxInt64}
	for _, pin := range t.pins {
		lowest = lowest.lower(floor{pin.Version, pin.Epoch})
	}
	return lowest
}

// A reading is the heads of all tenants.
type reading struct {
	heads map[string]Head
	began time.Time // by this node's clock
	ended time.Time // by the catalog's
}

type sharing struct {
	Sharing
	name    string
	waiting []reading // which some claim is older than
	renewed time.Time
	grace   int // rounds

	// These are under the lock of the Snapshots.
	settled reading
	claims  []claim
	reached time.Time // when the last round that succeeded began
}

// Share joins the other nodes that use the catalog: Oldest covers their pins, and theirs covers this node's.
// It must come before the first Pin, and lasts until stop.
func (s *Snapshots) Share(ctx context.Context, options Sharing) (stop func(), err error) {
	options.Period, options.Log = cmp.Or(options.Period, time.Second), cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	shared := &sharing{Sharing: options, name: options.Node + "/" + NewID()}
	if err := s.round(ctx, shared); err != nil {
		return nil, err
	}
	s.shared.Store(shared)
	running, end := context.WithCancel(context.WithoutCancel(ctx))
	// A round that was interrupted could still register its claim after that is taken back. So the last has some time to finish.
	leaving, abandon := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	background.Go(func() { repeat(running, options.Period, func() { _ = s.round(leaving, shared) }) }) // the catalog logs its outages
	background.Go(func() { repeat(running, options.Period, func() { s.refresh(running, shared) }) })
	if notifier, ok := s.catalog.(Notifier); ok {
		background.Go(func() { notifier.Listen(running, s.tell) })
	}
	return func() {
		defer abandon()
		defer time.AfterFunc(leaveTime, abandon).Stop()
		end()
		background.Wait()
		_ = s.catalog.Unregister(leaving, claimKind, shared.name) // or it expires
	}, nil
}

// IsShared reports whether Share has been called.
func (s *Snapshots) IsShared() bool { return s.shared.Load() != nil }

func repeat(ctx context.Context, period time.Duration, work func()) {
	for ticks := time.Tick(period); ctx.Err() == nil; {
		select {
		case <-ticks:
			work()
		case <-ctx.Done():
		}
	}
}

func (s *Snapshots) round(ctx context.Context, shared *sharing) error {
	r, since, err := s.readHeads(ctx)
	if err != nil {
		return err
	}
	own := claim{Since: since, Pins: map[string]floor{}}
	s.locked(func() {
		for tenant, state := range s.tenants {
			if len(state.pins) > 0 {
				own.Pins[tenant] = state.floor()
			}
		}
	})
	value, _ := json.Marshal(own) // it cannot fail
	term := claimRounds * shared.Period
	if _, err := s.catalog.Register(ctx, Registration{Kind: claimKind, Name: shared.name, Value: value, Revision: AnyRevision}, term); err != nil {
		return err
	}
	if shared.grace--; !shared.renewed.IsZero() && time.Since(shared.renewed) > term/2 {
		shared.grace = graceRounds
	}
	shared.renewed = time.Now()

	records, err := s.catalog.Registered(ctx, claimKind, "")
	if err != nil {
		return err
	}
	claims, earliest := []claim(nil), r.ended
	for _, record := range records {
		var c claim
		if record.Name == shared.name { // Oldest sees this node's pins as they are
			continue
		} else if json.Unmarshal(record.Value, &c) != nil {
			c = claim{} // which holds everything back
		}
		if claims = append(claims, c); c.Since.Before(earliest) {
			earliest = c.Since
		}
	}
	s.locked(func() {
		if shared.reached = r.began; shared.grace > 0 {
			return
		}
		shared.claims, shared.waiting = claims, append(shared.waiting[:min(len(shared.waiting), claimRounds)], r)
		for len(shared.waiting) > 0 && !shared.waiting[0].ended.After(earliest) {
			shared.settled = shared.waiting[0]
			shared.waiting = slices.Delete(shared.waiting, 0, 1)
		}
	})
	return nil
}

// readHeads brings what the node has seen up to date. It also returns a time of the catalog's from before it read.
func (s *Snapshots) readHeads(ctx context.Context) (r reading, since time.Time, err error) {
	before := map[string]known{}
	s.locked(func() {
		for tenant, state := range s.tenants {
			before[tenant] = state.known()
		}
	})
	r.began = time.Now()
	none, err := s.catalog.Head(ctx, "")
	if err != nil {
		return r, since, err
	} else if r.heads, err = s.catalog.Heads(ctx); err != nil {
		return r, since, err
	}
	after, err := s.catalog.Head(ctx, "")
	for tenant, known := range before {
		head, exists := r.heads[tenant]
		if !exists {
			head = none
		}
		if err == nil {
			_, err = s.reconcile(ctx, tenant, known, head)
		}
	}
	r.ended = after.Now
	return r, none.Now, err
}

// floorOf returns what other nodes may use of a tenant that is now at a head.
func (shared *sharing) floorOf(tenant string, now Head) floor {
	head := shared.settled.heads[tenant]
	if head.Incarnation != now.Incarnation || head.Generation != now.Generation {
		return floor{}
	}
	lowest := floor{head.Version, head.Epoch}
	for _, c := range shared.claims {
		if pin, has := c.Pins[tenant]; has {
			lowest = lowest.lower(pin)
		}
	}
	return lowest
}

// IsSettled reports whether Oldest is held back by nothing from before a time but pins. That takes about three rounds, or a claim's term if a node has died.
func (s *Snapshots) IsSettled(since time.Time) (settled bool) {
	shared := s.shared.Load()
	s.locked(func() { settled = shared == nil || shared.settled.began.After(since) })
	return settled
}

// Settle waits for that, as of the call.
func (s *Snapshots) Settle(ctx context.Context) error {
	for shared, called := s.shared.Load(), time.Now(); !s.IsSettled(called); {
		select {
		case <-time.After(shared.Period / 10):
		case <-ctx.Done():
			return ctx.Err()
		}
		if s.Silence() > claimRounds*shared.Period {
			return errOutOfReach()
		}
	}
	return nil
}

// Silence returns how long ago this node last read all heads and renewed its claim, or 0 without Share.
func (s *Snapshots) Silence() (silence time.Duration) {
	if shared := s.shared.Load(); shared != nil {
		s.locked(func() { silence = time.Since(shared.reached) })
	}
	return silence
}

package shard

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

const (
	// A window has this many steps. Spans start at every second one.
	steps = 10
	// maxSpans bounds a placement. Events older than its first span go where that one's do.
	maxSpans = 64
)

// Config sets up a Router.
type Config struct {
	Topic string
	// A tenant gets a partition for every Rate bytes a second that it has sent over the last Window.
	Rate   int64
	Window time.Duration
	Now    func() time.Time
}

// A Router is one node's part in placing tenants. All nodes take the same steps, and the first to record a change wins.
// While the catalog cannot be reached it goes by what it knows. It is safe for concurrent use, but takes one step at a time.
type Router struct {
	config   Config
	registry catalog.Registry
	node     string

	mu         sync.Mutex
	traffic    map[string]*[steps + 1]int64 // for each tenant, the bytes of the step that is under way, and of those before
	placements map[string]*Placement
}

// NewRouter returns a Router that knows no placement until its first Step.
func NewRouter(registry catalog.Registry, config Config) *Router {
	return &Router{config: config, registry: registry, node: catalog.NewID(), traffic: map[string]*[steps + 1]int64{}, placements: map[string]*Placement{}}
}

// Period is how often Step is to be called.
func (r *Router) Period() time.Duration { return r.config.Window / steps }

// Count notes bytes that a tenant has sent.
func (r *Router) Count(tenant string, bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.traffic[tenant] == nil {
		r.traffic[tenant] = new([steps + 1]int64)
	}
	r.traffic[tenant][0] += int64(bytes)
}

// Placement returns a tenant's, in a topic of so many partitions. Every node gives a new tenant the same one, and a step records it.
func (r *Router) Placement(tenant string, partitions int) *Placement {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.placements[tenant] == nil {
		r.placements[tenant] = &Placement{Tenant: tenant, Topic: r.config.Topic, Spans: []Span{{Partitions: choose(tenant, partitions, 1)}}}
	}
	return r.placements[tenant]
}

// Load reads the placements that are recorded.
func (r *Router) Load(ctx context.Context) error {
	recorded, err := Placements(ctx, r.registry, "")
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range recorded {
		if p.Topic == r.config.Topic {
			r.placements[p.Tenant] = p
		}
	}
	return err
}

// Step publishes this node's traffic, and resizes the tenants that need it.
func (r *Router) Step(ctx context.Context, partitions int) error {
	sent, err := r.exchange(ctx)
	if err != nil {
		return err
	} else if err := r.Load(ctx); err != nil {
		return err
	}
	r.mu.Lock()
	for tenant := range r.placements {
		sent[tenant] += 0
	}
	r.mu.Unlock()
	for tenant, bytes := range sent {
		next := r.resized(r.Placement(tenant, partitions), int64(float64(bytes)/r.config.Window.Seconds()), partitions)
		if next == nil {
			continue
		}
		value, _ := json.Marshal(next) // this type cannot fail
		record := catalog.Registration{Kind: placementKind, Name: tenant + "/" + r.config.Topic, Value: value, Revision: next.revision}
		if _, err := r.registry.Register(ctx, record, 0); err != nil && !fault.Is(err, fault.Conflict) {
			return err
		}
	}
	return r.Load(ctx)
}

// exchange ends a step of the window, and returns what each tenant has sent in it to all nodes.
func (r *Router) exchange(ctx context.Context) (map[string]int64, error) {
	own := map[string]int64{}
	r.mu.Lock()
	for tenant, bytes := range r.traffic {
		copy(bytes[1:], bytes[:])
		bytes[0] = 0
		for _, n := range bytes {
			own[tenant] += n
		}
		if own[tenant] == 0 {
			delete(r.traffic, tenant)
		}
	}
	r.mu.Unlock()
	prefix := r.config.Topic + "/"
	value, _ := json.Marshal(own) // this type cannot fail
	if _, err := r.registry.Register(ctx, catalog.Registration{Kind: trafficKind, Name: prefix + r.node, Value: value, Revision: catalog.AnyRevision}, r.config.Window/2); err != nil {
		return nil, err
	}
	records, err := r.registry.Registered(ctx, trafficKind, prefix)
	all := map[string]int64{}
	for _, record := range records {
		var sent map[string]int64
		if err := json.Unmarshal(record.Value, &sent); err != nil {
			return nil, fmt.Errorf("read the traffic of %s: %w", record.Name, err)
		}
		for tenant, bytes := range sent {
			all[tenant] += bytes
		}
	}
	return all, err
}

// resized returns the placement that is to be recorded for a rate, or nil.
func (r *Router) resized(p *Placement, rate int64, partitions int) *Placement {
	last, now := p.Spans[len(p.Spans)-1], r.config.Now()
	has, needs := len(last.Partitions), int(min(max((rate+r.config.Rate-1)/r.config.Rate, 1), int64(partitions)))
	// It gives partitions back only when one fewer would be a quarter empty, or it would go to and fro.
	suits := (needs == has || needs < has && 4*rate > 3*int64(has-1)*r.config.Rate) && int(slices.Max(last.Partitions)) < partitions
	if suits || last.From > now.UnixNano() {
		if p.revision == 0 {
			return p
		}
		return nil
	}
	next, length := *p, 2*r.Period()
	span := Span{From: now.Add(2 * length).Truncate(length).UnixNano(), Partitions: choose(p.Tenant, partitions, needs), Rate: rate}
	next.Spans = append(slices.Clone(p.Spans[max(len(p.Spans)+1-maxSpans, 0):]), span)
	return &next
}

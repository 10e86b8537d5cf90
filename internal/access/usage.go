package access

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

const (
	// Usage is kept in pages, named SHARD/DAY, each for a sixteenth of the tenants. These are a stored format.
	usageKind, usageShards = "usage", 16
	// UsageDays is how long a page is kept.
	UsageDays = 400
	// savePeriod is how often a node adds what it has counted to the pages, and so the most that it loses when it is killed.
	savePeriod = 10 * time.Second
)

// Usage is what a tenant has used.
type Usage struct {
	EventsWritten int64         `json:"events,omitempty"`
	BytesWritten  int64         `json:"written,omitempty"`
	Queries       int64         `json:"queries,omitempty"`
	RowsScanned   int64         `json:"scanned,omitempty"`
	BytesRead     int64         `json:"read,omitempty"`
	QueryTime     time.Duration `json:"query_ns,omitempty"` // on a core
}

// Plus returns the sum.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.EventsWritten + v.EventsWritten, u.BytesWritten + v.BytesWritten, u.Queries + v.Queries,
		u.RowsScanned + v.RowsScanned, u.BytesRead + v.BytesRead, u.QueryTime + v.QueryTime}
}

// A tally is usage by tenant.
type tally map[string]Usage

func (t tally) add(more tally) {
	for tenant, u := range more {
		t[tenant] = t[tenant].Plus(u)
	}
}

type page struct {
	Tenants tally `json:"tenants"`
	// Added has the number of the last addition of each process, so that one whose reply was lost is not made again.
	Added map[string]int64 `json:"added"`
}

type addition struct {
	number int64
	tally
}

// A Ledger counts in memory what tenants use, and adds that to the catalog now and then. It is safe for concurrent use. A nil one counts nothing.
type Ledger struct {
	registry catalog.Registry
	now      func() time.Time
	process  string

	mu      sync.Mutex
	counted map[string]tally // by page
	day     time.Time
	pages   [usageShards]string // the names of that day's

	saving *semaphore.Weighted // guards what follows
	unsure map[string]addition // by page: sent, or about to be, and not known to be stored
	number int64

	stop    context.CancelFunc
	stopped chan struct{}
}

// OpenLedger returns a Ledger, which saves until Close.
func OpenLedger(registry catalog.Registry, now func() time.Time) *Ledger {
	ctx, stop := context.WithCancel(context.Background())
	l := &Ledger{
		registry: registry, now: now, process: catalog.NewID(), counted: map[string]tally{},
		saving: semaphore.NewWeighted(1), unsure: map[string]addition{}, stop: stop, stopped: make(chan struct{}),
	}
	go func() {
		defer close(l.stopped)
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(savePeriod):
				_ = l.Save(ctx) // what is not saved is kept for the next time
			}
		}
	}()
	return l
}

// Close saves what is left.
func (l *Ledger) Close() error {
	l.stop()
	<-l.stopped
	return l.Save(context.Background())
}

func shardOf(tenant string) uint32 { return crc32.ChecksumIEEE([]byte(tenant)) % usageShards }

// Add counts some usage for today, in UTC.
func (l *Ledger) Add(tenant string, u Usage) {
	if l == nil {
		return
	}
	day := l.now().UTC().Truncate(24 * time.Hour)
	l.mu.Lock()
	defer l.mu.Unlock()
	for shard := 0; !day.Equal(l.day) && shard < usageShards; shard++ {
		l.pages[shard] = fmt.Sprintf("%x/%s", shard, day.Format(time.DateOnly))
	}
	name := l.pages[shardOf(tenant)]
	if l.day = day; l.counted[name] == nil {
		l.counted[name] = tally{}
	}
	l.counted[name][tenant] = l.counted[name][tenant].Plus(u)
}

// Save adds what has been counted to the catalog.
func (l *Ledger) Save(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lookTime)
	defer cancel()
	if err := l.saving.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.saving.Release(1)
	earlier := l.settle(ctx)
	// The numbers rise, and are about the time, by which those of processes that are gone can be dropped.
	l.number = max(l.number+1, l.now().Unix())
	l.mu.Lock()
	for name, t := range l.counted {
		if _, waiting := l.unsure[name]; !waiting {
			l.unsure[name] = addition{l.number, t}
			delete(l.counted, name)
		}
	}
	l.mu.Unlock()
	return cmp.Or(l.settle(ctx), earlier)
}

func (l *Ledger) settle(ctx context.Context) (failed error) {
	for name, a := range l.unsure {
		err := l.store(ctx, name, a)
		for fault.Is(err, fault.Conflict) { // another node has added to the page, so each round is someone's progress
			err = l.store(ctx, name, a)
		}
		if failed = errors.Join(failed, err); err == nil {
			delete(l.unsure, name)
		}
	}
	return failed
}

func (l *Ledger) store(ctx context.Context, name string, a addition) error {
	const manyProcesses, longGone = 256, 3600
	records, err := l.registry.Registered(ctx, usageKind, name)
	if err != nil {
		return err
	}
	r := catalog.Registration{Kind: usageKind, Name: name}
	if len(records) > 0 {
		r = records[0]
	}
	p, err := pageOf(r)
	if err != nil || p.Added[l.process] >= a.number {
		return err
	} else if len(p.Added) > manyProcesses {
		maps.DeleteFunc(p.Added, func(_ string, number int64) bool { return number < a.number-longGone })
	}
	p.Tenants.add(a.tally)
	p.Added[l.process] = a.number
	if r.Value, err = json.Marshal(p); err == nil {
		_, err = l.registry.Register(ctx, r, UsageDays*24*time.Hour)
	}
	return err
}

func pageOf(r catalog.Registration) (page, error) {
	p := page{tally{}, map[string]int64{}}
	if r.Value != nil && (json.Unmarshal(r.Value, &p) != nil || p.Tenants == nil || p.Added == nil) {
		return p, fault.Corruption("the catalog's record of usage %s is damaged", r.Name)
	}
	return p, nil
}

// A Day is one tenant's usage on one.
type Day struct {
	Tenant string
	Date   string // such as 2026-01-31
	Usage
}

// Days returns, by tenant and date, all that the nodes have saved and that this one has counted. The tenant may be "" for all.
func (l *Ledger) Days(ctx context.Context, tenant string) (days []Day, err error) {
	if err := l.saving.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.saving.Release(1)
	prefix := ""
	if tenant != "" {
		prefix = fmt.Sprintf("%x/", shardOf(tenant))
	}
	records, err := l.registry.Registered(ctx, usageKind, prefix)
	if err != nil {
		return nil, err
	}
	sums, added := map[Day]Usage{}, map[string]int64{}
	add := func(name string, t tally) {
		_, date, _ := strings.Cut(name, "/")
		for whose, u := range t {
			if key := (Day{Tenant: whose, Date: date}); tenant == "" || whose == tenant {
				sums[key] = sums[key].Plus(u)
			}
		}
	}
	for _, r := range records {
		p, err := pageOf(r)
		if err != nil {
			return nil, err
		}
		add(r.Name, p.Tenants)
		added[r.Name] = p.Added[l.process]
	}
	for name, a := range l.unsure {
		if added[name] < a.number {
			add(name, a.tally)
		}
	}
	l.mu.Lock()
	for name, t := range l.counted {
		add(name, t)
	}
	l.mu.Unlock()
	for key, u := range sums {
		days = append(days, Day{key.Tenant, key.Date, u})
	}
	slices.SortFunc(days, func(a, b Day) int {
		return cmp.Or(strings.Compare(a.Tenant, b.Tenant), strings.Compare(a.Date, b.Date))
	})
	return days, nil
}

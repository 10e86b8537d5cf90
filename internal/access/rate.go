package access

import (
	"context"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/fault"
)

// Rates holds tenants to their rates of ingest. A write of any size may go ahead once the earlier ones
// have been paid for, and a second's worth can be saved up. The zero value is ready, and safe for concurrent use.
type Rates struct {
	mu    sync.Mutex
	debts map[string]*debt
}

type debt struct {
	bytes float64
	at    time.Time
}

// charge adds to a tenant's debt, unless that is worth more than some time already. It returns the time that it was worth.
func (r *Rates) charge(c *Caller, bytes int64, most time.Duration) time.Duration {
	rate, now := float64(c.Limits.IngestRate), time.Now()
	if rate == 0 {
		return 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	d := r.debts[c.Tenant]
	if d == nil {
		if d = new(debt); r.debts == nil {
			r.debts = map[string]*debt{}
		}
		r.debts[c.Tenant] = d
	}
	d.bytes, d.at = max(d.bytes-rate*now.Sub(d.at).Seconds(), -rate), now
	wait := time.Duration(d.bytes / rate * float64(time.Second))
	if wait <= most {
		d.bytes += float64(bytes)
	}
	return wait
}

// Admit waits until some bytes may be written, or refuses them at once if that would take longer than the patience.
func (r *Rates) Admit(ctx context.Context, c *Caller, bytes int64, patience time.Duration) error {
	wait := r.charge(c, bytes, patience)
	if wait <= 0 {
		return nil
	} else if wait > patience {
		e := fault.Unavailable.New("busy", "the tenant may write %v a second to each node (its --ingest-rate); try again in %v", c.Limits.IngestRate, wait.Round(time.Second))
		e.Wait = wait - patience
		return e
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		r.Correct(c, -bytes)
		return ctx.Err()
	}
}

// Forever is a patience that is never used up.
const Forever = 1<<63 - 1

// Correct charges the bytes by which a write has proved larger than was admitted. They may be negative.
func (r *Rates) Correct(c *Caller, bytes int64) { r.charge(c, bytes, Forever) }

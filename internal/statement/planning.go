package statement

import (
	"cmp"
	"context"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
)

// limitPlanning returns the sql.Env.Progress that holds the making of a plan to the limits of a query. The plan then keeps its memory until it is released.
func (s *Session) limitPlanning(ctx context.Context, caller *access.Caller, p *plan) func(bytes int) error {
	var account *budget.Account // which only a large plan needs
	held, started, release := 0, time.Now(), p.release
	p.release = func() {
		if release(); account != nil {
			account.Close()
		}
	}
	return func(bytes int) error {
		if err := ctx.Err(); err != nil {
			return err
		} else if time.Since(started) > s.Limits.MaxQueryTime {
			return fault.Exhausted.New("time_limit", "the statement took more than %v to plan (--max-query-time); split it up", s.Limits.MaxQueryTime)
		} else if account == nil {
			account = s.Root.Account(caller, cmp.Or(s.Limits.MaxQueryMemory, s.Root.Memory.Limit()))
		}
		return account.Resize(&held, max(held, bytes))
	}
}

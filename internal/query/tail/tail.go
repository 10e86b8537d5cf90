package tail

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

const (
	// DefaultHistory is how many earlier rows come first, unless a request has a count or a time.
	DefaultHistory = 10
	// MaxHistory bounds the count.
	MaxHistory = 10_000

	retryPause  = time.Second
	maxWarnings = 1000 // that are remembered, so as not to repeat them
)

// A Request says what to follow.
type Request struct {
	Tenant, Table string
	Where         string
	// Last, if it is not nil, is the most earlier rows to give. Since is a time, or a length of time, that bounds them.
	Last  *int
	Since string
	// After, a position or a version, takes the place of both.
	After           string
	WithoutExcluded bool
}

// An Output takes what a tail gives. It may take as long as it likes.
type Output interface {
	// Event takes a row as JSON, which lasts until it returns, and the position after it.
	Event(json []byte, after Position) error
	Warning(text string) error
	// Live says that the rows up to the version at which the tail was opened have all been given.
	Live(version int64, at Position) error
	// Reached says that nothing more is at hand for now.
	Reached(at Position) error
}

// A Tail belongs to one goroutine, and must be closed.
type Tail struct {
	Request
	hub       *Hub
	watch     *watch
	condition *sql.Condition

	opened int64 // the version then
	at     Position
	losses int64 // of its last snapshot
	// tableID is that of the table when it was last looked at, or 0.
	tableID int64
	// checked is the version up to which there is no need to say that rows have expired.
	checked  int64
	warnings []string // to be given
	warned   map[string]bool
}

// Open checks a request, and fixes the version at which history ends.
func (h *Hub) Open(ctx context.Context, req Request) (_ *Tail, err error) {
	defer fault.Recover(&err)
	t := &Tail{Request: req, hub: h, warned: map[string]bool{}}
	if err := schema.CheckTableName(req.Table); err != nil {
		return nil, err
	} else if req.Last != nil && (*req.Last < 0 || *req.Last > MaxHistory) {
		return nil, fault.Invalid.New("invalid_option", "last is from 0 to %d rows; since has no limit", MaxHistory)
	}
	if strings.TrimSpace(req.Where) != "" {
		if t.condition, err = sql.NewCondition(req.Where, h.Limits); err != nil {
			return nil, t.locate(err)
		}
	}
	v, err := t.look(ctx)
	if err != nil {
		return nil, err
	}
	defer v.Release()
	if err := t.bind(ctx, v, true); err != nil {
		return nil, t.locate(err)
	} else if err := t.place(v); err != nil {
		return nil, err
	} else if t.watch, err = h.join(req.Tenant); err != nil {
		return nil, err
	}
	return t, nil
}

// locate turns the position of an error from bytes of the condition into characters.
func (t *Tail) locate(err error) error {
	e := fault.From(err)
	if e.Position > 0 {
		e.Position = len([]rune(t.Where[:min(e.Position-1, len(t.Where))])) + 1
	}
	return e
}

// place sets the position, but for a count of history.
func (t *Tail) place(v *view) (err error) {
	t.opened, t.checked = v.Version, v.Version
	if t.After == "" {
		t.at = Position{since: math.MinInt64}.past(0, math.MaxInt64)
		if t.Since == "" {
			return nil
		}
		t.at.until = v.Version
		t.at.since, err = parseSince(t.Since, v.Now)
		t.warnOfSince(v)
		return err
	}
	if t.at, err = parsePosition(t.After); err != nil {
		return err
	} else if t.at.life != "" && t.at.life != v.life() {
		t.warn("the server has been restored or replaced since that position, so the tail goes on from now")
		t.at = Position{}.past(v.Version, math.MaxInt64)
	} else if last := max(t.at.version-1+column.Bit(t.at.isInside()), t.at.until); last > v.Version {
		return fault.Invalid.New("unknown_version", "there is no version %d yet; the latest is %d", last, v.Version)
	} else if t.checked = 0; t.at.version > 1 && len(v.tables) > 0 && v.tables[0].Created > t.at.version {
		t.warn("%s was created after that position; if an earlier table had its name, the rows of that are gone", t.Table)
	}
	return nil
}

func parseSince(text string, now time.Time) (int64, error) {
	if length, err := time.ParseDuration(text); err == nil && length >= 0 {
		return now.Add(-length).UnixNano(), nil
	} else if value, err := function.Convert(column.TextValue(text), column.Time); err == nil {
		return value.Word, nil
	}
	const longest = 200 * 365 // days
	if value, err := function.Convert(column.TextValue(text), column.Interval); err == nil && strings.ContainsFunc(text, func(r rune) bool { return r > '9' }) {
		span := column.SpanOf(value.Bytes)
		if days, _ := span.Length(); min(int64(span.Months), int64(span.Days), span.Nanos) >= 0 && days <= longest {
			return schema.Age{Months: int(span.Months), Nanos: time.Duration(int64(span.Days)*column.Day + span.Nanos)}.Before(now), nil
		}
	}
	return 0, fault.Invalid.New("invalid_option", "since takes a length of time such as 15m or 2 days, or a time such as 2026-06-15T12:00:00Z; not %s", fault.Quote(text))
}

// Close gives up the tail's place.
func (t *Tail) Close() { t.hub.leave(t.Tenant, t.watch) }

func (t *Tail) warn(format string, args ...any) {
	t.warnings = append(t.warnings, fmt.Sprintf(format, args...))
}

func (t *Tail) warnOnce(text string) {
	if !t.warned[text] && len(t.warned) < maxWarnings {
		t.warned[text], t.warnings = true, append(t.warnings, text)
	}
}

// Run gives rows until ctx ends or something fails for good.
func (t *Tail) Run(ctx context.Context, out Output) (err error) {
	defer fault.Recover(&err)
	if t.After == "" && (t.Last != nil || t.Since == "") {
		if err := t.persist(ctx, out, func() error { return t.rewind(ctx) }); err != nil {
			return err
		}
	}
	for live := false; ; {
		err := t.persist(ctx, out, func() error { return t.advance(ctx, out) })
		if err == nil && !live && t.at.version > t.opened {
			live, err = true, out.Live(t.opened, t.at)
		}
		if err == nil {
			err = out.Reached(t.at)
		}
		if err == nil && live {
			err = t.watch.await(ctx, t.at.version-1, t.losses)
		}
		if err != nil {
			return err
		}
	}
}

// persist tries some work until the server is not too busy for it.
func (t *Tail) persist(ctx context.Context, out Output, work func() error) error {
	for delayed := false; ; delayed = true {
		err := work()
		if !fault.Is(err, fault.Unavailable) {
			return err
		} else if !delayed {
			t.warn("the tail is delayed: %v", err)
		}
		if err := t.giveWarnings(out); err != nil {
			return err
		} else if err := pause(ctx, retryPause); err != nil {
			return err
		}
	}
}

func (t *Tail) giveWarnings(out Output) error {
	for ; len(t.warnings) > 0; t.warnings = t.warnings[1:] {
		if err := out.Warning(t.warnings[0]); err != nil {
			return err
		}
	}
	return nil
}

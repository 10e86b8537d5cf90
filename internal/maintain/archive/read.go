package archive

import (
	"bufio"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/jsonevents"
	"github.com/varve-db/varve/internal/intake/parquetjson"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store"
)

// A Reader reads one table's archive.
type Reader struct {
	Store         store.Store
	Tenant, Table string
	Limits        budget.Limits
}

// Read gives the events of a time range in pieces, which emit may keep. It opens only the files of those dates.
func (r *Reader) Read(ctx context.Context, times schema.Range, emit func(*Piece) error) error {
	folders, err := r.list(ctx, tableFolder(r.Tenant, r.Table))
	if err != nil {
		return err
	} else if len(folders) == 0 {
		return fault.NotFound.New("unknown_table", "the archive has no events of a table %s", fault.Quote(r.Table))
	}
	p := &pieces{times: times, emit: emit}
	for _, folder := range folders {
		if day, ok := dayOfFolder(folder); !ok || times.IsEmpty() || day < dayOf(times.Low) || day > dayOf(times.High) {
			continue
		}
		names, err := r.list(ctx, folder)
		for i := 0; i < len(names) && err == nil; i++ {
			if base := path.Base(names[i]); strings.HasSuffix(base, suffix) && base[0] != '.' {
				err = r.readFile(ctx, names[i], p)
			}
		}
		if err != nil {
			return err
		}
	}
	return p.flush()
}

func (r *Reader) list(ctx context.Context, folder string) (names []string, err error) {
	err = r.Store.List(ctx, folder, func(name string) error {
		names = append(names, name)
		return nil
	})
	if slices.Sort(names); err != nil {
		return nil, fmt.Errorf("list the archive: %w", err)
	}
	return names, nil
}

type object struct {
	ctx   context.Context
	store store.Store
	name  string
}

func (o object) ReadAt(p []byte, offset int64) (int, error) {
	if err := o.store.ReadAt(o.ctx, o.name, p, offset); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (r *Reader) readFile(ctx context.Context, name string, p *pieces) error {
	if err := checkFormat(name); err != nil {
		return err
	}
	blame := func(err error) error {
		if fault.Is(err, fault.Invalid) {
			err = fault.Corruption("%v", err)
		}
		return fmt.Errorf("%s in the archive: %w", name, err)
	}
	// A row has a quarter of this. A byte of an event may become six in JSON, and be there twice.
	limits := parquetjson.Limits{Memory: 256<<20 + 48*r.Limits.MaxEventSize, Advice: "raise --max-event-size"}
	size, err := r.Store.Size(ctx, name)
	if err != nil {
		return blame(err)
	}
	file, err := parquetjson.Open(object{ctx, r.Store, name}, size, limits)
	if err != nil {
		return blame(err)
	}
	lines := bufio.NewScanner(file)
	for lines.Buffer(nil, int(limits.Memory)); lines.Scan(); {
		if err := p.add(lines.Bytes()); err != nil {
			return blame(err)
		} else if p.size >= pieceSize {
			if err := p.flush(); err != nil {
				return err
			}
		}
	}
	if err := lines.Err(); err != nil {
		return blame(err)
	}
	return nil
}

func errForeign() error { return fault.Corruption("it is not laid out as the archive's files are") }

// add reads a row of a file, as JSON. Its rest comes last, and overrides the columns.
func (p *pieces) add(line []byte) error {
	c := jsonevents.Cursor{Text: line}
	member := func(name string) column.Value {
		if c.Failed = c.Failed || string(c.Name()) != name; c.Failed {
			return column.Value{}
		} else if json := c.Value(); json != nil && c.Skip(',') {
			return valueOf(json, &p.scratch)
		}
		return column.Value{}
	}
	c.Enter('{')
	at, err := time.Parse(time.RFC3339Nano, column.View(member(column.TimeName).Bytes))
	if err != nil {
		return errForeign()
	} else if nanos := at.UnixNano(); nanos < p.times.Low || nanos > p.times.High {
		return nil
	}
	p.begin(at.UnixNano())
	p.note(column.VersionName, member(column.VersionName))
	p.note(schema.RuleField, member(schema.RuleField))

	fields, rest := p.fields[:0], []byte(nil)
	for more := true; more; more = c.More('}') {
		if name, json := c.Name(), c.Value(); string(name) == restName {
			rest = json
		} else if json != nil && json[0] != 'n' {
			fields = append(fields, field{name, json})
		}
	}
	clear(p.overridden)
	others := jsonevents.Cursor{Text: rest}
	for more := string(rest) != "null" && others.Enter('{'); more; more = others.More('}') {
		if name, json := others.Name(), others.Value(); json != nil && !p.overridden[string(name)] {
			p.overridden[string(name)] = true
			p.set(name, valueOf(json, &p.scratch))
		}
	}
	if p.fields = fields; c.Failed || others.Failed {
		return errForeign()
	}
	for _, f := range fields {
		if !p.overridden[string(f.name)] {
			p.set(f.name, valueOf(f.json, &p.scratch))
		}
	}
	return nil
}

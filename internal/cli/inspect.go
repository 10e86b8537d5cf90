package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/client"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/render"
)

type inspectCommand struct {
	Names  []string `arg:"" name:"fragment" help:"Fragment files, which are under store/ in a data folder; or tables, of which every fragment is shown."`
	Target target   `embed:""`
}

func (c *inspectCommand) Validate(parsed *kong.Context) error { return c.Target.settle(parsed) }

func (c *inspectCommand) Run(ctx context.Context, streams Streams) error {
	for _, name := range c.Names {
		data, err := os.ReadFile(name)
		if errors.Is(err, os.ErrNotExist) && filepath.Ext(name) != ".frag" {
			err = c.table(ctx, name, streams)
		} else if err == nil {
			var r *fragment.Reader
			if r, err = fragment.OpenFile(name, data); err == nil {
				err = inspect(ctx, r, streams)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// table reads fragments as a backup does, so it needs neither the catalog's password nor the store's keys.
func (c *inspectCommand) table(ctx context.Context, name string, streams Streams) error {
	if err := checkFolder(c.Target.Data); err != nil {
		return err
	}
	return c.Target.use(ctx, streams, func(server *client.Client, _ *node.Node) error {
		return server.Backup(ctx, "", func(records catalog.Records) error {
			fragments, err := fragmentsOf(records, name)
			for i := 0; i < len(fragments) && err == nil; i++ {
				err = inspectRecord(ctx, server, fragments[i], streams)
			}
			return err
		})
	})
}

// fragmentsOf reads the records to their end, since the catalog holds still for them.
func fragmentsOf(records catalog.Records, table string) (fragments []*catalog.FragmentRecord, err error) {
	var id int64
	for record, err := range records {
		if err != nil {
			return nil, err
		} else if t := record.Table; t != nil && t.Name == table {
			id = t.ID
		} else if f := record.Fragment; f != nil && f.Table == id {
			fragments = append(fragments, f)
		}
	}
	if id == 0 {
		return nil, fmt.Errorf("no file or table %q", table)
	}
	slices.SortStableFunc(fragments, func(a, b *catalog.FragmentRecord) int { return cmp.Compare(a.Added, b.Added) })
	return fragments, nil
}

func inspectRecord(ctx context.Context, server *client.Client, f *catalog.FragmentRecord, streams Streams) error {
	data := f.Data
	if data == nil {
		data = make([]byte, f.Size)
		if err := server.ReadAt(ctx, f.Name, data, 0); err != nil {
			return err
		}
	}
	r, err := new(fragment.Scanner).Open(ctx, f.Name, new(f.Summary()), fragment.Memory(data), nil)
	if err != nil {
		return err
	}
	return inspect(ctx, r, streams)
}

func inspect(ctx context.Context, r *fragment.Reader, streams Streams) error {
	reports, err := fragment.Inspect(ctx, r)
	if err != nil {
		return err
	}
	s := r.Summary
	stamp := func(nanos int64) string { return time.Unix(0, nanos).UTC().Format(time.RFC3339Nano) }
	text := fmt.Appendf(nil, "%s\nformat %d, %d rows in %d blocks, %v (%.1f bytes a row), footer %v\ntime from %s to %s\n",
		render.Escape(r.Name), fragment.Format, s.Rows, len(r.Blocks), budget.Size(s.Size), float64(s.Size)/float64(s.Rows),
		budget.Size(s.FooterSize), stamp(s.Times.Low), stamp(s.Times.High))
	if len(r.SortBy) > 0 {
		text = fmt.Appendf(text, "sorted by %s, and then by time\n", render.Escape(strings.Join(r.SortBy, ", ")))
	}
	size := func(c fragment.Report) int { return c.DictionarySize + c.PageSize + c.FilterSize }
	slices.SortStableFunc(reports, func(a, b fragment.Report) int { return size(b) - size(a) })
	var table render.Table
	text = table.Start(append(text, '\n'), []column.Heading{
		{Name: "column"}, {Name: "type"}, {Name: "values", Type: column.Int}, {Name: "bytes", Type: column.Int},
		{Name: "dictionary", Type: column.Int}, {Name: "filter", Type: column.Int}, {Name: "layout"}, {Name: "encodings"},
	})
	number := func(n int) column.Value { return column.IntValue(int64(n)) }
	for _, c := range reports {
		text = table.Row(text, []column.Value{
			column.TextValue(c.Name), column.TextValue(c.Type.String()), number(c.Count), number(size(c)), number(c.DictionarySize),
			number(c.FilterSize), column.TextValue(c.Layout.String()), column.TextValue(strings.Join(c.Encodings, ", ")),
		})
	}
	_, err = streams.Out.Write(append(table.End(text, nil), '\n'))
	return err
}

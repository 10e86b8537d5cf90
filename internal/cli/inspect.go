package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/schema"
)

type inspectCommand struct {
	Names  []string `arg:"" name:"fragment" help:"Fragment files, which are under store/ in a data folder; or with --data, tables."`
	Data   string   `placeholder:"DIR" help:"Show every fragment of tables in this data folder, the inline ones too."`
	Tenant string   `help:"Whose tables those are (default: default)."`
}

func (c *inspectCommand) Run(ctx context.Context, streams Streams) error {
	for _, name := range c.Names {
		data, err := os.ReadFile(name)
		if errors.Is(err, os.ErrNotExist) && c.Data != "" {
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

func (c *inspectCommand) table(ctx context.Context, name string, streams Streams) (err error) {
	if err := checkFolder(c.Data); err != nil {
		return err
	}
	n, err := openNode(ctx, c.Data, node.DefaultSettings(), quietLog(streams))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.Close()) }()
	snap, err := n.Storage.Snapshots.Pin(ctx, cmp.Or(c.Tenant, schema.DefaultTenant))
	if err != nil {
		return err
	}
	defer snap.Release()
	tables, err := snap.Tables(ctx)
	table, found := catalog.Find(tables, name, 0)
	if !found {
		return cmp.Or(err, fmt.Errorf("no file or table %q", name))
	}
	fragments, err := snap.Fragments(ctx, table, schema.Everything())
	for _, f := range fragments {
		r, err := n.Storage.Open(ctx, new(fragment.Scanner), f, nil)
		if err == nil {
			err = inspect(ctx, r, streams)
		}
		if err != nil {
			return err
		}
	}
	return err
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

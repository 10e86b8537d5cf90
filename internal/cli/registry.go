package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/alecthomas/kong"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/schema"
)

// A manager is what a catalog's access.Directory does, and a server's client.
type manager interface {
	Tenants(ctx context.Context) ([]access.Tenant, error)
	CreateTenant(ctx context.Context, name string, settings access.TenantSettings) (access.Tenant, error)
	SetTenant(ctx context.Context, name string, settings access.TenantSettings) (access.Tenant, error)
	DeleteTenant(ctx context.Context, name string) error
	Tokens(ctx context.Context, tenant string) ([]access.Token, error)
	CreateToken(ctx context.Context, req access.TokenRequest) (access.NewToken, error)
	SetToken(ctx context.Context, id string, settings access.TokenSettings) (access.Token, error)
	RevokeToken(ctx context.Context, id string) error
}

// A registry is where tenants and tokens are kept: behind a server, in a data folder, or in a cluster's catalog.
type registry struct {
	remote  `embed:""`
	Data    string `placeholder:"DIR" help:"Work on this data folder, whether or not a server has it open."`
	Catalog string `placeholder:"postgres://…" help:"Work on this cluster's catalog."`
}

// Validate lets the command line win over what a variable or the file names. Where those name both, as a node's file does, the folder is only a cache.
func (r *registry) Validate(parsed *kong.Context) error {
	url, data, catalog := typed(parsed, "url"), typed(parsed, "data") && r.Data != "", typed(parsed, "catalog") && r.Catalog != ""
	switch {
	case url && (data || catalog):
		return errors.New("give --url, or else --data or --catalog")
	case url:
		r.Data, r.Catalog = "", ""
	case data && !catalog:
		r.Catalog = ""
	}
	return checkURL(r.URL)
}

// use calls work with a manager. Whoever can open a catalog is its operator. Only a command that creates something may make a folder.
func (r *registry) use(ctx context.Context, streams Streams, creates bool, work func(context.Context, manager) error) error {
	if r.Data+r.Catalog == "" {
		c, transport, err := r.connect("")
		if err != nil {
			return err
		}
		defer transport.CloseIdleConnections()
		return work(ctx, c)
	} else if err := checkFolder(r.Data); err != nil && r.Catalog == "" {
		if !creates {
			return err
		}
		streams.say("making the new data folder %s; this has no effect on a server that uses another", r.Data)
	}
	log, err := node.OpenRegistry(ctx, r.Catalog, r.Data, quietLog(streams))
	if err != nil {
		return err
	}
	directory := access.Open(log, time.Now, quietLog(streams))
	err = work(access.With(ctx, access.Unlimited(schema.DefaultTenant)), directory)
	directory.Close()
	return errors.Join(err, log.Close())
}

// listing is the flag of a command that lists.
type listing struct {
	Format string `default:"table" enum:"table,json" env:"-" help:"Form of the list: table or json."`
}

// printList shows some items as JSON, or each as a row of text.
func printList[T any](streams Streams, format string, items []T, headings []string, cells func(T) []string) error {
	if format == "json" {
		return json.NewEncoder(streams.Out).Encode(items)
	}
	var table render.Table
	named := make([]column.Heading, len(headings))
	for i, name := range headings {
		named[i].Name = name
	}
	text := table.Start(nil, named)
	for _, item := range items {
		var values []column.Value
		for _, cell := range cells(item) {
			values = append(values, column.TextValue(cmp.Or(cell, "-")))
		}
		text = table.Row(text, values)
	}
	_, err := streams.Out.Write(table.End(text, nil))
	return err
}

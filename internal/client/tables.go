package client

import (
	"context"
	"net/http"
	"net/url"
)

// A Table is what the server says of one. A list of tables leaves out their fields.
type Table struct {
	Name        string
	Rows, Bytes int64
	Fields      []struct{ Name, Type string }
}

// Tables lists the tables.
func (c *Client) Tables(ctx context.Context) ([]Table, error) {
	var list struct{ Tables []Table }
	err := c.get(ctx, "tables", &list)
	return list.Tables, err
}

// Table describes a table.
func (c *Client) Table(ctx context.Context, name string) (table Table, err error) {
	err = c.get(ctx, "tables/"+url.PathEscape(name), &table)
	return table, err
}

func (c *Client) get(ctx context.Context, path string, into any) error {
	reply, err := c.call(ctx, http.MethodGet, path, nil, nil)
	if err != nil {
		return err
	}
	return c.decode(ctx, reply, into)
}

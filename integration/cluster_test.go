//go:build integration

package integration

import "testing"

// A cluster is a real PostgreSQL and a real S3 server, with nodes that reach each through a proxy.
type cluster struct {
	// Catalog and Store are the addresses that nodes are given.
	Catalog, Store string
	// ToCatalog and ToStore can hang and cut the way there.
	ToCatalog, ToStore *proxy
	Postgres           server
	S3                 *s3Server

	t *testing.T
}

// startCluster starts the services, and no node. All is stopped when the test ends.
func startCluster(t *testing.T) *cluster {
	t.Helper()
	c := &cluster{t: t, Postgres: startPostgres(t), S3: startS3(t)}
	c.ToCatalog, c.ToStore = startProxy(t, c.Postgres.Postgres), startProxy(t, c.S3.Endpoint)
	c.Catalog, c.Store = c.ToCatalog.Via(c.Postgres.URL()), c.ToStore.Via(c.S3.Bucket())
	return c
}

// Start starts a node with some roles, such as "writer,worker", and any further flags.
func (c *cluster) Start(roles string, flags ...string) *process {
	c.t.Helper()
	return startProcess(c.t, append([]string{"--catalog", c.Catalog, "--store", c.Store, "--roles", roles, "--memory", "512MiB"}, flags...)...)
}

package node

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/catalog/roster"
	"github.com/varve-db/varve/internal/cluster"
)

// The roles of a node.
const (
	WriterRole = "writer"
	ReaderRole = cluster.ReaderRole
	WorkerRole = "worker"
)

// A Location says where a node's state is, if not in its data folder, and what the node does with it. The tags define its flags.
type Location struct {
	Catalog     string   `placeholder:"postgres://…" help:"The PostgreSQL database that holds a cluster's catalog. The data folder then holds only the node's cache and spill files."`
	Store       string   `placeholder:"s3://…|DIR" help:"Where fragments are kept (default: in the data folder). A cluster's nodes share it."`
	Roles       []string `default:"writer,reader,worker" enum:"writer,reader,worker" help:"What a cluster's node does: a writer takes events, a reader scans for other nodes' queries, a worker runs background jobs. Any node answers SQL."`
	Region      string   `placeholder:"NAME" help:"The region of this node, and of its --store."`
	RegionStore []string `placeholder:"NAME=URL" sep:"none" help:"The store of a region. Nodes learn of regions from the catalog, so this only adds one, or gives this node another address for it. Can be repeated."`
	MinRegions  int      `default:"1" help:"How many regions must hold a write before it is acknowledged."`
}

// Has reports whether the node has a role. With none named it has all.
func (l Location) Has(role string) bool { return len(l.Roles) == 0 || slices.Contains(l.Roles, role) }

func (l Location) region() string { return cmp.Or(l.Region, roster.Unnamed) }

// stores returns the addresses that the flags give, by region. A folder's is its full path, since other nodes read it in the catalog.
func (l Location) stores() (map[string]string, error) {
	stores := map[string]string{}
	for _, given := range append(slices.Clone(l.RegionStore), l.region()+"="+l.Store) {
		name, address, found := strings.Cut(given, "=")
		if !found || roster.CheckName(name) != nil || address == "" && name != l.region() {
			return nil, errors.New("--region-store takes NAME=URL, where the name is up to 63 lower-case letters, digits, _ and -")
		} else if address == "" {
			continue
		} else if full, err := filepath.Abs(address); err == nil && !strings.Contains(address, "://") {
			address = full
		}
		if before, twice := stores[name]; twice && before != address {
			return nil, fmt.Errorf("the region %s is given two stores", name)
		}
		stores[name] = address
	}
	return stores, nil
}

// Validate refuses flags that do not go together.
func (l Location) Validate() error {
	if err := roster.CheckName(l.region()); err != nil {
		return err
	}
	stores, err := l.stores()
	switch elsewhere := stores[l.region()] != ""; {
	case err != nil:
		return err
	case l.Catalog != "" && !strings.HasPrefix(l.Catalog, "postgres://") && !strings.HasPrefix(l.Catalog, "postgresql://"):
		return errors.New("--catalog takes a URL such as postgres://varve@db.internal/varve")
	case !elsewhere && len(stores) > 0 && l.Region == "":
		return errors.New("--region-store needs --region, which says which region is this node's")
	case !elsewhere && l.MinRegions > 1:
		return errors.New("--min-regions needs --store")
	case !elsewhere && (l.Catalog != "" || l.Region != ""):
		return errors.New("--catalog and --region need --store")
	case l.Catalog == "" && (!l.Has(WriterRole) || !l.Has(ReaderRole) || !l.Has(WorkerRole)):
		return errors.New("--roles needs --catalog: a node on its own has all three")
	case l.MinRegions < 0 || elsewhere && l.MinRegions == 0:
		return errors.New("--min-regions must be at least 1")
	case len(slices.Compact(slices.Sorted(maps.Values(stores)))) < len(stores):
		return errors.New("two regions are given the same store")
	}
	return nil
}

// hasStore reports whether the fragments are kept outside the data folder.
func (l Location) hasStore() bool { return l.Store != "" || len(l.RegionStore) > 0 }

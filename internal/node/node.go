// Package node wires the roles into one process.
package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/cluster"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/maintain"
	"github.com/varve-db/varve/internal/query"
	"github.com/varve-db/varve/internal/query/tail"
	"github.com/varve-db/varve/internal/server/kafka"
	"github.com/varve-db/varve/internal/statement"
	"github.com/varve-db/varve/internal/store"
)

// Settings are what a user can set on a node. The tags define their flags.
type Settings struct {
	Memory                 budget.Size   `default:"4GiB" help:"Memory for the whole process."`
	InlineSize             budget.Size   `default:"256KiB" help:"Largest fragment that is kept in the catalog instead of the store."`
	FragmentRows           int           `default:"1048576" help:"Rows that compaction puts in a fragment, at most."`
	CacheSize              budget.Size   `default:"10GiB" help:"Disk, under --data, for the cache of what queries read from S3; 0 for memory alone."`
	Archive                string        `placeholder:"DIR|URL" help:"Folder or s3:// address for the archive's Parquet files (default: archive, in the data folder)."`
	RepairFrom             string        `placeholder:"s3://…|DIR" help:"Backups from which a fragment is fetched if no region has a sound copy."`
	ArchiveInterval        time.Duration `default:"15m" help:"How often new events go to the archive."`
	CheckpointInterval     time.Duration `default:"30s" help:"How often the catalog is copied into the store, if it has changed; 0 for never."`
	ElasticsearchVersion   string        `default:"8.19.0" help:"The version that clients of Elasticsearch are told."`
	maintain.ScrubSettings `embed:""`
	budget.Limits          `embed:"" group:"Limits"`
}

// DefaultSettings returns the settings that apply when no flag changes them.
func DefaultSettings() Settings {
	return Settings{Memory: 4 << 30, CacheSize: 10 << 30, InlineSize: 256 << 10, FragmentRows: 1 << 20, ElasticsearchVersion: "8.19.0", Limits: budget.DefaultLimits(),
		ArchiveInterval: 15 * time.Minute, CheckpointInterval: 30 * time.Second, ScrubSettings: maintain.ScrubSettings{ScrubRate: 4 << 20, ScrubPeriod: 24 * time.Hour}}
}

var versionNumber = regexp.MustCompile(`^\d+\.\d+\.\d+$`)

// Validate refuses settings that a node cannot work with.
func (s Settings) Validate() error {
	switch l := s.Limits; {
	case s.Memory < 64<<20:
		return errors.New("--memory must be at least 64MiB")
	case s.FragmentRows < 1 || s.FragmentRows > 1<<24:
		return errors.New("--fragment-rows must be from 1 to 16777216")
	case s.ScrubPeriod < time.Second:
		return errors.New("--scrub-period must be at least 1s; --scrub-rate 0 turns the scrub off")
	case s.ArchiveInterval < time.Second:
		return errors.New("--archive-interval must be at least 1s")
	case s.CheckpointInterval != 0 && (s.CheckpointInterval < time.Second || s.CheckpointInterval > 24*time.Hour):
		return errors.New("--checkpoint-interval must be from 1s to 24h, or 0")
	case !versionNumber.MatchString(s.ElasticsearchVersion):
		return errors.New("--elasticsearch-version must be three numbers, such as 8.19.0")
	case l.MaxRequestSize > 512<<20 || l.MaxNesting > 1000:
		return errors.New("--max-request-size can be at most 512MiB, and --max-nesting at most 1000")
	case l.MaxHTTPConnections < 0 || min(l.MaxRequestSize, l.MaxEventSize, l.MaxNameSize, l.MaxSQLSize) < 1 || l.MaxQueryTime <= 0 ||
		min(l.MaxRequestEvents, l.MaxNesting, l.MaxQueries, l.MaxTails, l.MaxBacklog) < 1:
		return errors.New("each --max-… limit must be above 0")
	}
	return nil
}

// Config sets up a Node.
type Config struct {
	Settings
	Location
	Log *slog.Logger
	Now func() time.Time
	// SpillFolder is where queries keep the rows that do not fit in memory. Open sets it; otherwise it may be left to the system.
	SpillFolder string
	// DiskSpace, if it is set, stands in for what the system says of the data folder's disk.
	DiskSpace budget.Space
	// StoreStandIn, if it is set, is given the data folder's store, and returns the one to use.
	StoreStandIn func(store.Store) store.Store
	// ArchiveStore holds the archive. Open sets it, and the node closes it.
	ArchiveStore store.Store
}

// A Node is a writer, a root with its reader, and a worker, over one catalog and store.
type Node struct {
	Storage *catalog.Storage
	Access  *access.Directory
	Writer  *ingest.Writer
	Root    *query.Root
	Worker  *maintain.Worker
	Runner  *statement.Runner
	Tails   *tail.Hub
	// Peers is nil unless PeerService has joined a cluster.
	Peers *cluster.Cluster

	config     Config
	repairs    repairStats
	stop       context.CancelFunc
	background sync.WaitGroup
	unlock     func() error
	unshare    func()        // see share
	kafka      *kafka.Server // see KafkaService
}

// New returns a node over a catalog and store, which it closes when it is closed.
func New(storage *catalog.Storage, config Config) *Node {
	const maxRawSize = 256 << 20     // of one fragment; merging it takes about as much memory
	const maxInlineOutput = 16 << 10 // of a job; a trickle's fragment is rewritten twice a minute until it outgrows this
	shares := budget.Divide(config.Memory)
	if storage.Ranges != nil {
		shares.Cache -= rangeMemory(config.Memory)
	}
	target := maintain.Target{Rows: config.FragmentRows, RawSize: int64(min(shares.Jobs, maxRawSize))}
	var inlineOutput budget.Size
	if storage.Regions != nil {
		inlineOutput = min(config.InlineSize, maxInlineOutput)
	}
	crew := new(crew)
	directory := access.Open(storage.Catalog, config.Now, config.Log)
	root := query.New(storage, config.Limits, shares, cmp.Or(config.SpillFolder, os.TempDir()))
	root.Ledger = access.OpenLedger(storage.Catalog, config.Now)
	n := &Node{
		Storage: storage, Access: directory, config: config, stop: func() {}, unlock: func() error { return nil },
		Writer: ingest.New(storage, ingest.Config{
			Limits: config.Limits, Memory: shares.Ingest, InlineSize: config.InlineSize,
			SpillFolder: cmp.Or(config.SpillFolder, os.TempDir()), SQLOnly: !config.Has(WriterRole), Now: config.Now,
			Access: directory, Turns: root.Turns, Ledger: root.Ledger,
		}),
		Root: root,
		Worker: maintain.New(storage, maintain.Config{
			Target: target, Parallel: max(min(budget.Cores()/2, int(int64(shares.Jobs)/target.RawSize)), 1), Log: config.Log,
			Scrub: config.ScrubSettings, Access: directory, Turns: root.Turns,
			Archive: config.ArchiveStore, ArchiveInterval: config.ArchiveInterval,
			CheckpointInterval: config.CheckpointInterval, InlineSize: inlineOutput, Crew: crew.in(config.Location),
		}),
	}
	crew.node = n
	n.arrangeRepairs()
	n.Runner = &statement.Runner{Storage: storage, Root: n.Root, Writer: n.Writer, Worker: n.Worker, Limits: config.Limits, Now: config.Now}
	n.Tails = &tail.Hub{Storage: storage, Root: n.Root, Limits: config.Limits}
	return n
}

// Maintain starts the background jobs, which run until Close.
func (n *Node) Maintain() {
	var ctx context.Context
	ctx, n.stop = context.WithCancel(context.Background())
	n.background.Go(func() { n.Worker.Run(ctx) })
	n.background.Go(func() { n.keepRecords(ctx) })
}

// Checkpoint ends the background jobs, and brings the store's checkpoints up to date for a node that is about to be closed.
// Nothing is lost if it cannot, so it only says so.
func (n *Node) Checkpoint(ctx context.Context) {
	n.stop()
	n.background.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if err := errors.Join(n.Worker.Checkpoint(ctx), n.copyRecords(ctx)); err != nil {
		n.config.Log.Warn("the last changes are in no checkpoint", "error", err)
	}
}

// Close ends the background jobs, finishes the writes that await a commit, and releases the catalog and store.
func (n *Node) Close() error {
	n.stop()
	n.background.Wait()
	if n.kafka != nil {
		n.kafka.Close()
	}
	n.Writer.Close()
	n.Access.Close()
	if err := n.Root.Ledger.Close(); err != nil {
		n.config.Log.Warn("the last seconds of the tenants' usage could not be saved", "error", err)
	}
	if n.Peers != nil {
		n.Peers.Close()
	}
	if n.unshare != nil {
		n.unshare()
	}
	return errors.Join(n.Storage.Store.Close(), n.Storage.Catalog.Close(), n.config.ArchiveStore.Close(), n.unlock())
}

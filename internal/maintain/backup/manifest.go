package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/checkpoint"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
)

// No tenant can have these names.
const (
	// Marker is the object that shows a store to be for backups, and not a node's own.
	Marker = "varve-backups.marker"

	manifestFolder, manifestSuffix = "_backups", ".manifest"
	// recordsName is the manifest in a node's own store. It names no tenant, since the latest checkpoints stand for those.
	recordsName = "_access/records" + manifestSuffix

	manifestFormat  = 1
	maxManifestSize = 256 << 20
)

// A Manifest is one backup. It is stored as a line of JSON and a line with that one's CRC-32C. The tags are a stored format.
type Manifest struct {
	Format int   `json:"format"`
	Number int64 `json:"number"`
	// Whole says that it is of all the tenants that there were. Only then does it have Records.
	Whole   bool            `json:"whole"`
	Tenants []Entry         `json:"tenants"`
	Records []access.Record `json:"records"`
}

// An Entry names one tenant's checkpoint, and repeats its first record.
type Entry struct {
	Checkpoint int64 `json:"checkpoint"`
	catalog.TenantRecord
}

// names also compares versions, since the number of a checkpoint that was lost is given again.
func (e Entry) names(c *checkpoint.Stored) bool {
	return c.Number == e.Checkpoint && c.Version == e.Version
}

// Only returns the part of a backup that is one tenant's data.
func (m *Manifest) Only(tenant string) (*Manifest, error) {
	at := slices.IndexFunc(m.Tenants, func(e Entry) bool { return e.Name == tenant })
	if at < 0 {
		return nil, fault.NotFound.New("unknown_tenant", "backup %d has no tenant %s", m.Number, fault.Quote(tenant))
	}
	return &Manifest{Format: m.Format, Number: m.Number, Tenants: m.Tenants[at : at+1]}, nil
}

// Digest tells what a restore of this would bring from what any other would.
func (m *Manifest) Digest() string {
	text, _ := json.Marshal(m) // which cannot fail for what was read from JSON
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

func manifestName(number int64) string {
	return fmt.Sprintf("%s/%d%s", manifestFolder, number, manifestSuffix)
}

func checksumLine(text []byte) []byte {
	return fmt.Appendf(nil, "%08x\n", crc32.Checksum(text, crc32.MakeTable(crc32.Castagnoli)))
}

func (m *Manifest) write(ctx context.Context, s store.Store, name string) error {
	m.Format = manifestFormat
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	data := slices.Concat(text, []byte("\n"), checksumLine(text))
	if len(data) > maxManifestSize {
		return fault.TooLarge.New("backup_too_large", "the tenants and tokens take more than %d MiB; back tenants up one by one, with --tenant", maxManifestSize>>20)
	}
	return s.Publish(ctx, name, data)
}

func readManifest(ctx context.Context, s store.Store, name string) (*Manifest, error) {
	size, err := s.Size(ctx, name)
	if err != nil {
		return nil, err
	}
	data, m := make([]byte, min(size, maxManifestSize)), new(Manifest)
	if err := s.ReadWhole(ctx, name, data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	text, sum, _ := bytes.Cut(data, []byte("\n"))
	if !bytes.Equal(sum, checksumLine(text)) {
		return nil, fault.Corruption("%s fails its checksum", name)
	} else if err := json.Unmarshal(text, m); m.Format > manifestFormat { // which is read even if other members have changed their types
		return nil, fault.Newer(name, m.Format, manifestFormat)
	} else if err != nil || m.Format != manifestFormat {
		return nil, fault.Corruption("%s is not a manifest", name)
	}
	for _, e := range m.Tenants { // their names become those of folders
		if access.CheckName("tenant", e.Name) != nil {
			return nil, fault.Corruption("%s names the tenant %s", name, fault.Quote(e.Name))
		}
	}
	return m, nil
}

// numbers lists the backups in a store, oldest first.
func numbers(ctx context.Context, s store.Store) (all []int64, err error) {
	err = s.List(ctx, manifestFolder, func(name string) error {
		if number, err := strconv.ParseInt(strings.TrimSuffix(path.Base(name), manifestSuffix), 10, 64); err == nil && name == manifestName(number) {
			all = append(all, number)
		}
		return nil
	})
	slices.Sort(all)
	return all, err
}

// Has reports whether a store has an object.
func Has(ctx context.Context, s store.Store, name string) (bool, error) {
	_, err := s.Size(ctx, name)
	if fault.Is(err, fault.Corrupt) {
		return false, nil
	}
	return err == nil, err
}

// KeepRecords brings the copy of the tenants' settings and tokens in a node's own store up to date.
func KeepRecords(ctx context.Context, own store.Store, records []access.Record) error {
	held, err := ownRecords(ctx, own)
	if err == nil && slices.Equal(held, records) || err != nil && !fault.Is(err, fault.Corrupt) {
		return err
	}
	return (&Manifest{Whole: true, Records: records}).write(ctx, own, recordsName)
}

func ownRecords(ctx context.Context, own store.Store) ([]access.Record, error) {
	if has, err := Has(ctx, own, recordsName); !has {
		return nil, err
	}
	m, err := readManifest(ctx, own, recordsName)
	if err != nil {
		return nil, err
	}
	return m.Records, nil
}

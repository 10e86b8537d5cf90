package catalog

import (
	"time"

	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store/regions"
)

// A Record is one item of a tenant's catalog, in a form that belongs to no back end. Exactly one member is set.
// The tenant's record comes first, and a table's comes before any that refers to it. The tags are a stored format.
type Record struct {
	Tenant   *TenantRecord   `json:"tenant,omitempty"`
	Table    *TableRecord    `json:"table,omitempty"`
	Fragment *FragmentRecord `json:"fragment,omitempty"`
	Receipt  *ReceiptRecord  `json:"receipt,omitempty"`
	Offset   *Offset         `json:"offset,omitempty"`
}

// A TenantRecord says what the records after it are of.
type TenantRecord struct {
	Name string `json:"name"`
	// Origin is random. It is given when the tenant is created, and restores keep it.
	Origin  string    `json:"origin"`
	Version int64     `json:"version"`
	At      time.Time `json:"at"` // when that was the latest version
	Epoch   int64     `json:"epoch"`
	LastID  int64     `json:"last_id"`
	// These are the totals of its tables.
	Tables    int64 `json:"tables"`
	Fragments int64 `json:"fragments"`
	Rows      int64 `json:"rows"`
	Size      int64 `json:"size"`
}

// A TableRecord is a Table without its totals, which follow from its fragments.
type TableRecord struct {
	ID            int64              `json:"id"`
	Name          string             `json:"name"`
	Created       int64              `json:"created"`
	Changed       int64              `json:"changed"`
	Defined       int64              `json:"defined,omitempty"`
	Definition    *schema.Definition `json:"definition,omitempty"`
	Stated        int64              `json:"stated,omitempty"`
	State         *schema.State      `json:"state,omitempty"`
	PickedSort    []string           `json:"picked_sort,omitempty"`
	FieldsChanged int64              `json:"fields_changed,omitempty"`
	Fields        []byte             `json:"fields,omitempty"` // as schema.Fields encodes them
	Counts        []Count            `json:"counts,omitempty"`
	UsedDay       int64              `json:"used_day,omitempty"`
	UsedEvents    int64              `json:"used_events,omitempty"`
	UsedBytes     int64              `json:"used_bytes,omitempty"`
	Authors       Authors            `json:"authors,omitzero"`
}

// A FragmentRecord is a Fragment, and its place in the log.
type FragmentRecord struct {
	Name       string              `json:"name"`
	Table      int64               `json:"table"`
	Added      int64               `json:"added"` // a version
	AddedAt    int64               `json:"added_at"`
	Stage      Stage               `json:"stage"`
	Rows       int                 `json:"rows"`
	MinTime    int64               `json:"min_time"`
	MaxTime    int64               `json:"max_time"`
	MinVersion int64               `json:"min_version"`
	MaxVersion int64               `json:"max_version"`
	Size       int64               `json:"size"`
	FooterSize int                 `json:"footer_size"`
	RawSize    int64               `json:"raw_size"`
	Checksum   uint64              `json:"checksum"`
	Values     map[string][]string `json:"sort_values,omitempty"`
	Delta      *Delta              `json:"delta,omitempty"`
	// Data is the bytes of an inline fragment, and nil for one that is in the store.
	Data []byte `json:"-"`
	// Regions are those that a restore has put it in, or 0 for the first. An export leaves them out.
	Regions regions.Set `json:"-"`
}

// Summary returns what the record says of the fragment's content.
func (f *FragmentRecord) Summary() fragment.Summary {
	return fragment.Summary{
		Rows: f.Rows, Times: schema.Range{Low: f.MinTime, High: f.MaxTime}, Versions: schema.Range{Low: f.MinVersion, High: f.MaxVersion},
		Size: f.Size, FooterSize: f.FooterSize, RawSize: f.RawSize, Checksum: f.Checksum, Values: f.Values,
	}
}

// A ReceiptRecord is a Receipt, and when it expires.
type ReceiptRecord struct {
	Table   string `json:"table"`
	Key     []byte `json:"key"` // need not be UTF-8
	Digest  []byte `json:"digest"`
	Reply   []byte `json:"reply"`
	Version int64  `json:"version"`
	Expires int64  `json:"expires"`
}

package checkpoint

import (
	"errors"
	"io"
	"path"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// maxFragmentSize is above what the largest request or merge can make. A fragment is held in memory while it is copied.
const maxFragmentSize = 4 << 30

// An audit holds a checkpoint's records to each other. A checksum shows only that they are
// what was written, and names and sizes from another machine become files and memory on this one.
type audit struct {
	tenant                *catalog.TenantRecord
	tables                map[int64]bool
	fragments, rows, size int64
}

func (a *audit) see(r *catalog.Record) error {
	members := 0
	for _, set := range []bool{r.Tenant != nil, r.Table != nil, r.Fragment != nil, r.Receipt != nil, r.Offset != nil} {
		if set {
			members++
		}
	}
	switch t, f := r.Table, r.Fragment; {
	case members != 1 || (r.Tenant == nil) == (a.tenant == nil):
		return fault.Corruption("its records are not those of one tenant")
	case r.Tenant != nil:
		a.tenant, a.tables = r.Tenant, map[int64]bool{}
	case t != nil:
		if a.tables[t.ID] || t.ID < 1 || t.ID > a.tenant.LastID || max(t.Created, t.Changed, t.Defined, t.Stated) > a.tenant.Version {
			return fault.Corruption("the record of the table %s is wrong", fault.Quote(t.Name))
		} else if a.tables[t.ID] = true; len(t.Fields) > 0 {
			_, err := schema.DecodeFields(t.Fields)
			return err
		}
	case f != nil:
		epoch, named := catalog.EpochOf(f.Name)
		if !named || f.Name != a.tenant.Name+"/"+path.Base(f.Name) || epoch > a.tenant.Epoch || !a.tables[f.Table] || f.Added > a.tenant.Version ||
			f.Stage > catalog.Compact || f.FooterSize < 1 || int64(f.FooterSize) > f.Size || f.Size > maxFragmentSize || f.Data != nil && int64(len(f.Data)) != f.Size {
			return fault.Corruption("the record of the fragment %s is wrong", fault.Quote(f.Name))
		}
		a.fragments, a.rows, a.size = a.fragments+1, a.rows+int64(f.Rows), a.size+f.Size
	}
	return nil
}

func (a *audit) end() error {
	if t := a.tenant; t == nil || t.Tables != int64(len(a.tables)) || t.Fragments != a.fragments || t.Rows != a.rows || t.Size != a.size {
		return fault.Corruption("its records do not add up to its totals")
	}
	return nil
}

// Decode reads a checkpoint whose parts follow each other in a stream, and nothing after it.
func Decode(stream io.Reader) catalog.Records {
	return decode(func(_ int, dst []byte, _ int64) error {
		_, err := io.ReadFull(stream, dst)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return fault.Corruption("the checkpoint is cut short")
		}
		return err
	})
}

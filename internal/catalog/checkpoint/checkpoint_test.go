package checkpoint

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store/folder"
	"github.com/varve-db/varve/internal/store/storetest"
)

// sample returns a tenant with a stored fragment, and inline ones of some sizes.
func sample(sizes ...int) []*catalog.Record {
	tenant := &catalog.TenantRecord{Name: "one", Origin: "ab", Version: 9, At: time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), Epoch: 2, LastID: 3, Tables: 1}
	records := []*catalog.Record{{Tenant: tenant}, {Table: &catalog.TableRecord{
		ID: 3, Name: "t", Defined: 2, Definition: &schema.Definition{SortBy: []string{"k"}}, Fields: new(schema.Fields).Encode(),
	}}}
	random := rand.NewChaCha8([32]byte{})
	for i, size := range append([]int{100}, sizes...) {
		f := &catalog.FragmentRecord{Name: fmt.Sprintf("one/1-%c.frag", 'a'+i), Table: 3, Rows: 2, MinTime: -1 << 63, Size: int64(size), FooterSize: 1, Checksum: 1<<64 - 1}
		if i > 0 {
			f.Data = make([]byte, size)
			_, _ = random.Read(f.Data)
		}
		tenant.Fragments, tenant.Rows, tenant.Size = tenant.Fragments+1, tenant.Rows+2, tenant.Size+f.Size
		records = append(records, &catalog.Record{Fragment: f})
	}
	return append(records, &catalog.Record{Receipt: &catalog.ReceiptRecord{Table: "t", Key: []byte("\xff"), Digest: []byte{1}, Reply: []byte{2}}})
}

func giving(records []*catalog.Record) catalog.Records {
	return func(yield func(*catalog.Record, error) bool) {
		for i := 0; i < len(records) && yield(records[i], nil); i++ {
		}
	}
}

func encoded(t testing.TB, records []*catalog.Record) (parts [][]byte) {
	if _, err := Encode(giving(records), func(part []byte) error { parts = append(parts, bytes.Clone(part)); return nil }); err != nil {
		t.Fatal(err)
	}
	return parts
}

func all(records catalog.Records) (found []*catalog.Record, _ error) {
	for record, err := range records {
		if err != nil {
			return nil, err
		}
		found = append(found, record)
	}
	return found, nil
}

func refuses(t *testing.T, want string, parts ...[]byte) {
	t.Helper()
	if _, err := all(Decode(bytes.NewReader(slices.Concat(parts...)))); !fault.Is(err, fault.Corrupt) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestPartsAreBoundedAndChained(t *testing.T) {
	records := sample(partSize, 10, partSize, 20)
	parts := encoded(t, records)
	if got, err := all(Decode(bytes.NewReader(slices.Concat(parts...)))); len(parts) != 3 || err != nil || !reflect.DeepEqual(got, records) {
		t.Fatalf("%d parts gave %d records: %v", len(parts), len(got), err)
	}
	refuses(t, "cut short", parts[0], parts[1])
	refuses(t, "part 1 fails its checksum", parts[0], parts[2])
	records[0].Tenant.Origin = "cd"
	refuses(t, "part 1 fails its checksum", encoded(t, records)[0], parts[1], parts[2])
}

func TestEveryByteIsChecked(t *testing.T) {
	whole := encoded(t, sample(30))[0]
	for i := range whole {
		refuses(t, "cut short", whole[:i])
		damaged := bytes.Clone(whole)
		damaged[i] ^= 1 << (i % 8)
		refuses(t, "", damaged)
	}
}

func TestALaterFormatIsNotTakenForDamage(t *testing.T) {
	whole := encoded(t, sample(30))[0]
	whole[len(magic)-1]++
	refuses(t, "fails its checksum", whole)
	body := whole[:len(whole)-crcSize]
	whole = binary.LittleEndian.AppendUint32(body, crc32.Checksum(body, castagnoli))
	if _, err := all(Decode(bytes.NewReader(whole))); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("got %v", err)
	}
}

// sealed returns a checkpoint of one part that holds these bytes as its records.
func sealed(raw []byte) []byte {
	part := new(encoding.Encoder).Blob([]byte(magic+"....\x01"), raw)
	binary.LittleEndian.PutUint32(part[len(magic):], uint32(len(part)+crcSize))
	return binary.LittleEndian.AppendUint32(part, crc32.Checksum(part, castagnoli))
}

func TestRecordsAreHeldToEachOther(t *testing.T) {
	for want, edits := range map[string][]func(r []*catalog.Record){
		"the record of the fragment": {
			func(r []*catalog.Record) { r[2].Fragment.Name = "one/../../1-a.frag" },
			func(r []*catalog.Record) { r[2].Fragment.Name = "two/1-a.frag" },
			func(r []*catalog.Record) { r[2].Fragment.Name = "one/3-a.frag" },
			func(r []*catalog.Record) { r[2].Fragment.Table = 1 },
			func(r []*catalog.Record) { r[2].Fragment.Size = 1 << 40 },
			func(r []*catalog.Record) { r[2].Fragment.FooterSize = 101 },
			func(r []*catalog.Record) { r[3].Fragment.Data = []byte("x") },
		},
		"the record of the table": {func(r []*catalog.Record) { r[1].Table.ID = 4 }, func(r []*catalog.Record) { r[4] = r[1] }},
		"one tenant":              {func(r []*catalog.Record) { r[0] = r[1] }, func(r []*catalog.Record) { r[4] = r[0] }, func(r []*catalog.Record) { r[4].Receipt = nil }},
		"do not add up":           {func(r []*catalog.Record) { r[3] = r[4] }},
	} {
		for _, edit := range edits {
			records := sample(30)
			edit(records)
			refuses(t, want, encoded(t, records)...)
		}
	}
	refuses(t, "needs a newer release", sealed(append(encoding.AppendSized(nil, `{"tenant":{"name":"one","regions":2}}`), 0)))
	refuses(t, "do not add up", sealed(nil))
}

func TestOnlyAMarkedCheckpointCounts(t *testing.T) {
	s, err := folder.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	list := func() *Listing {
		l, err := List(t.Context(), s, "one")
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	for i := range 11 {
		records := sample(30)
		records[0].Tenant.Version = int64(20 - i)
		if c, _, err := list().Write(t.Context(), giving(records)); err != nil || i < 10 && c.Mark(t.Context()) != nil {
			t.Fatal(err)
		}
	}
	l := list()
	if tenant, err := l.Latest().Tenant(t.Context()); err != nil || len(l.Whole) != 10 || len(l.Unfinished) != 1 || l.Latest().Number != 10 || tenant.Version != 11 {
		t.Errorf("listed %+v, and the latest is %+v: %v", l, tenant, err)
	}
	if err := DeleteAll(t.Context(), l.Whole, l.Unfinished); err != nil || storetest.Names(t, s, Folder("one")) != nil {
		t.Errorf("left %v: %v", storetest.Names(t, s, Folder("one")), err)
	}
}

// FuzzDecode gives its input as a checkpoint, and as the records of one whose checksum is right.
func FuzzDecode(f *testing.F) {
	whole := encoded(f, sample(30))[0]
	var d encoding.Decoder
	d.Reset(whole[headerSize:])
	f.Add(whole)
	f.Add(d.Blob(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, input := range [][]byte{data, sealed(data)} {
			records, err := all(Decode(bytes.NewReader(input)))
			if err != nil {
				if !fault.Is(err, fault.Corrupt) && fault.From(err).Code != fault.NewerFormat {
					t.Fatal(err)
				}
			} else if again, err := all(Decode(bytes.NewReader(slices.Concat(encoded(t, records)...)))); err != nil || len(again) != len(records) {
				t.Fatalf("%d records came back as %d: %v", len(records), len(again), err)
			}
		}
	})
}

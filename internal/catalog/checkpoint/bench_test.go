package checkpoint

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/sqlite"
)

// BenchmarkCheckpoint exports and encodes a catalog of as many fragments as it has iterations.
func BenchmarkCheckpoint(b *testing.B) {
	log, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "c.db"), time.Now)
	if err != nil {
		b.Fatal(err)
	}
	defer log.Close() //nolint:errcheck // the file is thrown away
	random := rand.New(rand.NewPCG(1, 1))
	err = log.Import(b.Context(), func(yield func(*catalog.Record, error) bool) {
		more := yield(sample()[0], nil) && yield(sample()[1], nil)
		for i := int64(0); i < int64(b.N) && more; i++ {
			at := 1_770_000_000e9 + i*1e9 + random.Int64N(1e9)
			more = yield(&catalog.Record{Fragment: &catalog.FragmentRecord{
				Name: catalog.NewName("one", i/3600), Table: 3, Added: i, AddedAt: at, Stage: catalog.Compact, Rows: random.IntN(1 << 20),
				MinTime: at - random.Int64N(1e9), MaxTime: at, MinVersion: i, MaxVersion: i, Size: random.Int64N(1 << 25), FooterSize: random.IntN(1 << 15),
				RawSize: random.Int64N(1 << 28), Checksum: random.Uint64(), Values: map[string][]string{"service": {fmt.Sprint("s", i%40)}},
			}}, nil)
		}
	}, 0)
	b.ResetTimer()
	size := 0
	if err == nil {
		_, err = Encode(log.Export(b.Context(), "one"), func(part []byte) error { size += len(part); return nil })
	}
	if b.StopTimer(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(size)/float64(b.N), "bytes/fragment")
}

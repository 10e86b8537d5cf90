package kafka

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-db/varve/internal/budget"
)

// pools give the client back the memory of the records that have been stored. Without them, collecting it costs half as much as parsing.
// What is far too large for a batch is let go, since records are budgeted by their own size.
type pools struct {
	bytes   budget.Spares[[]byte]
	records budget.Spares[[]kgo.Record]
}

// newPools returns ones that keep all that comes back, which is never more than was in use at once.
func newPools() *pools {
	const batches = 1 << 14
	p := new(pools)
	p.bytes.Most, p.records.Most = batches, batches
	return p
}

var (
	_ kgo.PoolDecompressBytes = (*pools)(nil)
	_ kgo.PoolRecords         = (*pools)(nil)
)

func (p *pools) GetDecompressBytes(compressed []byte, _ kgo.CompressionCodecType) []byte {
	const bestRatio = 16
	if spare := p.bytes.Get(); cap(*spare) <= bestRatio*len(compressed) {
		return *spare
	}
	return nil
}

func (p *pools) PutDecompressBytes(spare []byte) { p.bytes.Put(&spare) }

func (p *pools) GetRecords(n int) []kgo.Record {
	if spare := p.records.Get(); cap(*spare) >= n && cap(*spare) <= 4*n {
		return *spare
	}
	return make([]kgo.Record, n, n+n/8)
}

func (p *pools) PutRecords(spare []kgo.Record) { p.records.Put(&spare) }

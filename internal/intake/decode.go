package intake

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/schema"
)

// maxTables is how many tables one request may write to.
const maxTables = 1000

// Decode is Parse for a shipper's protocol. It returns a batch for each table, in the order of their names.
func (p *Parser) Decode(data []byte, decode event.Decoder, table string, options Options, now time.Time) ([]*Batch, error) {
	rules, err := options.TimeRules(now)
	if err != nil {
		return nil, err
	}
	rules.KeepAmbiguous = true
	d := &decoding{Parser: p, data: data, table: table, options: options, rules: rules, batches: map[string]*Batch{}}
	if err := decode(data, d); err != nil {
		return nil, err
	}
	batches := slices.SortedFunc(maps.Values(d.batches), func(a, b *Batch) int { return strings.Compare(a.Table, b.Table) })
	for _, batch := range batches {
		if batch.Batch, err = batch.builder.Finish(rules); err != nil {
			return nil, err
		}
		batch.builder.LineOf, batch.builder.Meter = nil, nil
	}
	return batches, nil
}

// A decoding implements event.Tables.
type decoding struct {
	*Parser
	data    []byte
	table   string
	options Options
	rules   event.TimeRules
	batches map[string]*Batch
}

func (d *decoding) Table(name string) (*event.Builder, error) {
	name = cmp.Or(name, d.table)
	if batch := d.batches[name]; batch != nil {
		return batch.builder, nil
	} else if err := schema.CheckTableName(name); err != nil {
		return nil, err
	} else if len(d.batches) == maxTables {
		return nil, fault.TooLarge.New("request_too_large", "a request may write to %d tables", maxTables)
	}
	size := len(d.data)
	if len(d.batches) > 0 { // most often the first takes nearly all
		size = 0
	}
	batch := &Batch{Table: strings.Clone(name)}
	batch.builder, batch.release = d.builder(size)
	b := batch.builder
	b.Reset()
	b.LineOf = lineCounter(d.data, 1)
	b.Limits, b.Strict, b.Meter, b.Rules = d.Limits, d.options.Strict, d.options.Meter, d.rules
	d.batches[batch.Table] = batch
	return b, nil
}

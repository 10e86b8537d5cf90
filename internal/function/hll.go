package function

import (
	"bytes"
	"encoding/hex"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/sketch"
)

// Names of the functions on HyperLogLogs.
const (
	HLLName      = "hll"
	HLLMergeName = "hll_merge"
	HLLCountName = "hll_count"
)

func hllAggregates() []*Aggregate {
	of := aggregate(HLLName, column.HLL, func(Call) Accumulator { return &distinctEstimate{stored: true} }, Any)
	merge := aggregate(HLLMergeName, column.HLL, func(Call) Accumulator { return &distinctEstimate{stored: true, merging: true} }, column.HLL)
	of.IgnoresRepeats, merge.IgnoresRepeats = true, true
	return []*Aggregate{of, merge}
}

func hllCount() *Scalar {
	return define(HLLCountName, bigint, eachValue(func(args []column.Value) (column.Value, error) {
		var d sketch.Distinct
		if err := d.MergeStored(args[0].Bytes); err != nil {
			return column.Value{}, fault.Corruption("%v", err)
		}
		return column.IntValue(d.Count()), nil
	}), column.HLL)
}

// distinctHash is a stored format. It is the same for a value whatever else its field has held.
func distinctHash(v column.Value, scratch []byte) uint64 {
	switch v = v.Whole(); {
	case v.Type == double:
		return sketch.Mix(sketch.Mix(uint64(column.FloatKey(v.Word))))
	case v.Type == boolean:
		return sketch.Mix(sketch.Mix(uint64(v.Word)) + 1)
	case v.Type.IsWord():
		return sketch.Mix(uint64(v.Word))
	}
	return xxh3.Hash(KeyBytes(v, scratch))
}

// toHLL reads the text of a HyperLogLog. Any other value gives the one that holds just it.
func toHLL(v column.Value, scratch []byte) (column.Value, error) {
	var d sketch.Distinct
	if digits, spelled := bytes.CutPrefix(v.Bytes, []byte(`\x`)); !spelled || v.Type != text {
		d.Add(distinctHash(v, nil))
	} else if stored, err := hex.AppendDecode(nil, digits); err != nil || d.MergeStored(stored) != nil {
		return v, errNotConvertible
	}
	return column.Value{Type: column.HLL, Bytes: d.Append(scratch)}, nil
}

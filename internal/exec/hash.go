package exec

import (
	"bytes"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// mix spreads each bit of a word over all of them. No two words give the same.
func mix(word int64) int64 {
	x := uint64(word)
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return int64(x ^ x>>32)
}

// hashes returns, for n rows from one on, words that are equal where the keys are, or are both NULL.
func (w *worker) hashes(keys []*column.Vector, from, n int) []int64 {
	const step = 0x1e3779b97f4a7c15 // keeps zeros from staying zero
	hashes := w.Arena.New(column.Int).SetWords(n)
	clear(hashes)
	scratch := make([]byte, 0, 32)
	for _, v := range keys {
		if v.Type.IsWord() && v.Type != column.Float && !v.MayHaveNulls() {
			for i, word := range w.Arena.Flat(v).Words[from:][:n] {
				hashes[i] = mix(hashes[i] + word + step)
			}
			continue
		}
		for i := range hashes {
			hashes[i] = mix(hashes[i] + keyWord(v.Value(from+i), scratch) + step)
		}
	}
	return hashes
}

func keyWord(v column.Value, scratch []byte) int64 {
	switch {
	case v.IsNull():
		return 0x5851f42d4c957f2d
	case v.Type == column.Float:
		return column.FloatKey(v.Word)
	case v.Type.IsWord():
		return v.Word
	}
	return int64(xxh3.Hash(function.KeyBytes(v, scratch)))
}

// equalKeys reports whether row i of a equals row j of b, in which no key is NULL.
func equalKeys(a []*column.Vector, i int, b []*column.Vector, j int) bool {
	for k, v := range a {
		switch x, y := v.Value(i), b[k].Value(j); {
		case x.Type != y.Type:
			return false
		case x.Type.IsWord():
			if x.Word != y.Word && keyWord(x, nil) != keyWord(y, nil) {
				return false
			}
		case !bytes.Equal(x.Bytes, y.Bytes) && !bytes.Equal(function.KeyBytes(x, nil), function.KeyBytes(y, nil)):
			return false
		}
	}
	return true
}

package exec

import (
	"math/bits"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/simd"
)

// maxSmall bounds the integers of a smallSet, and so its size, to 2 MiB.
const maxSmall = 1 << 24

// A smallSet holds integers from 0 up, as ids and counts mostly are, at a bit
// each. That fits in a processor's cache where a table of them would not.
type smallSet struct{ words []uint64 }

// add takes the small integers of v, and returns the others.
func (s *smallSet) add(w *worker, v *column.Vector) *column.Vector {
	v = w.Arena.Flat(v)
	numbers := w.Arena.Rows(v.N)
	simd.Offsets(numbers, v.Words, 0)
	var large []uint32
	if simd.Max(numbers) >= maxSmall {
		large = simd.SelectCodes(w.Arena.Rows(v.N), numbers, maxSmall, 1<<32-1)
		numbers = w.compose(numbers, simd.SelectCodes(w.Arena.Rows(v.N), numbers, 0, maxSmall-1))
	}
	s.insert(numbers)
	return w.Arena.Take(v, large)
}

func (s *smallSet) insert(numbers []uint32) {
	s.words = column.Extend(s.words, int(simd.Max(numbers))/64+1)
	words := s.words
	for _, n := range numbers {
		words[n/64] |= 1 << (n % 64)
	}
}

func (s *smallSet) merge(other *smallSet) {
	s.words = column.Extend(s.words, len(other.words))
	for i, word := range other.words {
		s.words[i] |= word
	}
}

// each visits the integers a batch at a time.
func (s *smallSet) each(w *worker, visit func(*column.Vector) error) error {
	if len(s.words) == 0 {
		return nil
	}
	v := w.Arena.New(column.Int)
	numbers, mark := v.SetWords(fragment.BlockRows + 64)[:0], w.Arena.Mark()
	for i, word := range s.words {
		for ; word != 0; word &= word - 1 {
			numbers = append(numbers, int64(64*i+bits.TrailingZeros64(word)))
		}
		if len(numbers) >= fragment.BlockRows || i == len(s.words)-1 && len(numbers) > 0 {
			v.N, v.Words, numbers = len(numbers), numbers, numbers[:0]
			if err := visit(v); err != nil {
				return err
			}
			w.Arena.Rewind(mark)
		}
	}
	return nil
}

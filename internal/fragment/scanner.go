package fragment

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/simd"
)

// A Scanner reads fragments. It holds scratch memory, and belongs to one goroutine.
// The vectors that it returns are in its Arena, which its owner resets.
type Scanner struct {
	Arena column.Arena
	// Reads and BytesRead count what it has asked of Files.
	Reads, BytesRead int64
	// Allowance is how many more bytes of pages it may put in the cache.
	Allowance int64
	// Missed, if it is set, is told that a distant fragment has not got the piece at an offset at hand.
	// It may start a Fetch, which the piece is then taken from. If the reader has no Footer yet, that is the piece.
	Missed func(r *Reader, offset int64)

	decoder      encoding.Decoder
	buffer       []byte
	buffered     bufferedPiece
	dictionaries map[*Column]*Dictionary
	variables    variableReader
}

// A bufferedPiece is the one that a Scanner's buffer holds. A page is often opened twice in a row: to try a short cut, and then for its values.
type bufferedPiece struct {
	reader *Reader
	offset int64
}

// Release lets go of the fragments and dictionaries that were used, which are otherwise held to save looking them up.
func (s *Scanner) Release() {
	clear(s.dictionaries)
	s.buffered = bufferedPiece{}
}

// A Selection is some rows of a block.
type Selection struct {
	Block int
	Rows  []uint32 // ascending; nil selects all
}

// Len returns the number of selected rows.
func (r *Reader) Len(sel Selection) int {
	if sel.Rows == nil {
		return r.Blocks[sel.Block]
	}
	return len(sel.Rows)
}

// slack is room after a piece, which lets decoding kernels read past its end.
const slack = 32

// piece returns a piece that has been checked. It is valid until the next call.
func (s *Scanner) piece(ctx context.Context, r *Reader, c *Column, offset int64, size int) ([]byte, error) {
	if s.buffered == (bufferedPiece{r, offset}) {
		return s.buffer[:size-crcSize], nil
	}
	key := cacheKey{r.Name, offset}
	// A dictionary is cached once it is decoded, and an inline fragment as a whole.
	_, inline := r.file.(*wholeFile)
	keep := r.cache != nil && !inline && (c == nil || c.dictionarySize == 0 || offset != c.offset)
	if keep {
		if data := r.cache.pages.get(key); data != nil {
			return data, nil
		}
	}
	var sealed []byte
	if keep = keep && int64(size) <= s.Allowance; keep {
		sealed, s.Allowance = make([]byte, size, size+slack), s.Allowance-int64(size)
	} else {
		s.buffer, s.buffered = column.Resize(s.buffer, size+slack), bufferedPiece{}
		sealed = s.buffer[:size]
	}
	data := sealed[:max(size-crcSize, 0)]
	err := s.read(ctx, r, sealed, offset, func() error {
		if _, ok := unseal(sealed, offset); !ok {
			return fault.Corruption("the %d bytes at offset %d fail their checksum", size, offset)
		}
		return nil
	})
	if err != nil {
		return nil, r.wrap(c, err)
	} else if keep {
		r.cache.pages.put(key, data)
	} else {
		s.buffered = bufferedPiece{r, offset}
	}
	return data, nil
}

// start points the decoder at a piece.
func (s *Scanner) start(ctx context.Context, r *Reader, c *Column, offset int64, size int) error {
	data, err := s.piece(ctx, r, c, offset, size)
	s.decoder.Reset(data)
	return err
}

// A cursor stands at the values of a page, and knows which of them a selection wants.
type cursor struct {
	page       *Page
	dictionary *Dictionary
	picks      []uint32 // the values that are wanted; nil for all
	places     []uint32 // where they go among the selected rows; nil if each row has one
	// readVariables points the decoder at the second piece of a templated page.
	readVariables func()
}

// open starts on a column's page. The cursor has no page if no selected row has a value.
func (s *Scanner) open(ctx context.Context, r *Reader, c *Column, sel Selection) (cur cursor, err error) {
	s.decoder.Reset(nil)
	page := c.Page(sel.Block)
	if page == nil {
		return cur, nil
	}
	cur = cursor{page: page, picks: sel.Rows}
	if c.Layout == Templated {
		cur.readVariables = func() {
			data, err := s.piece(ctx, r, nil, page.offset+int64(page.size), page.variablesSize)
			s.decoder.Reset(data)
			s.decoder.Abort(err)
		}
	}
	full := int(page.Count) == r.Blocks[sel.Block]
	if cur.dictionary, err = s.dictionaryOf(ctx, r, c); err != nil || full && c.isConstant(page) {
		return cur, err
	}
	if err := s.start(ctx, r, c, page.offset, page.size); err != nil || full {
		return cur, err
	}

	present := s.Arena.Rows(int(page.Count))
	s.decoder.Codes(present, r.Blocks[sel.Block])
	if err := s.decoder.Err(); err != nil || sel.Rows == nil {
		cur.places = present
		return cur, r.wrap(c, err)
	}
	most := min(len(present), len(sel.Rows))
	cur.picks, cur.places = s.Arena.Rows(most+1), s.Arena.Rows(most+1)
	n := 0
	for i, j := 0, 0; i < len(present) && j < len(sel.Rows); {
		if len(sel.Rows) < len(present)/16 { // searching beats merging
			skipped, _ := slices.BinarySearch(present[i:len(present)-1], sel.Rows[j])
			i += skipped
		}
		a, b := present[i], sel.Rows[j]
		cur.picks[n], cur.places[n] = uint32(i), uint32(j)
		n += int(column.Bit(a == b))
		i += int(column.Bit(a <= b))
		j += int(column.Bit(a >= b))
	}
	switch cur.picks, cur.places = cur.picks[:n], cur.places[:n]; n {
	case 0:
		cur.page = nil
	case len(sel.Rows):
		cur.places = nil
	}
	return cur, nil
}

func (s *Scanner) dictionaryOf(ctx context.Context, r *Reader, c *Column) (*Dictionary, error) {
	if !c.hasDictionary() {
		return nil, nil
	}
	return s.Dictionary(ctx, r, c)
}

// isConstant reports whether the footer alone gives the values of a page.
func (c *Column) isConstant(p *Page) bool {
	return p.Min == p.Max && (c.Layout == Coded || c.Type.IsWord() && c.Type != column.Float)
}

// wanted returns how many values the cursor picks.
func (cur *cursor) wanted() int {
	if cur.picks == nil {
		return int(cur.page.Count)
	}
	return len(cur.picks)
}

// values decodes what the cursor picks.
func (s *Scanner) values(c *Column, cur *cursor) *column.Vector {
	n, v := int(cur.page.Count), s.Arena.New(c.Type)
	switch {
	case c.isConstant(cur.page) && c.Layout == Coded:
		v.AppendBytes(cur.dictionary.Entries.Bytes(int(cur.page.Min)))
		return s.Arena.Repeat(v, cur.wanted())
	case c.isConstant(cur.page):
		v.AppendWord(cur.page.Min)
		return s.Arena.Repeat(v, cur.wanted())
	case c.Layout == Templated:
		codes := s.Arena.Rows(n)
		s.decoder.Codes(codes, c.entries)
		return s.expand(cur, codes, cur.picks)
	case cur.picks != nil && encoding.FewOf(len(cur.picks), n) && (c.Layout == Coded || c.Type.IsWord()):
		return s.pick(v, cur)
	case c.Layout == Coded:
		s.codes(v, cur.dictionary.Entries, n)
	case c.Type == column.Float:
		s.decoder.Floats(v.SetWords(n))
	case c.Type.IsWord():
		if !s.decoder.Table(v, s.Arena.New(c.Type), n) {
			s.decoder.Ints(v.SetWords(n))
		}
	case cur.picks != nil && s.decoder.PickStrings(v, n, cur.picks):
		return v
	default:
		s.decoder.Strings(v, n)
	}
	if cur.picks == nil || s.decoder.Err() != nil {
		return v
	}
	return s.Arena.Take(v, cur.picks)
}

// pick fills v with a few words or codes, without decoding the rest of their page.
func (s *Scanner) pick(v *column.Vector, cur *cursor) *column.Vector {
	n, words := int(cur.page.Count), v.SetWords(len(cur.picks))
	if v.Type == column.Float {
		s.decoder.PickFloats(words, n, cur.picks)
	} else if s.decoder.PickInts(words, n, cur.picks); cur.dictionary != nil {
		entries := cur.dictionary.Entries
		if simd.Leading(words, 0, int64(entries.N-1)) < len(words) {
			s.decoder.Fail("a code is out of range")
		}
		simd.Offsets(v.Reset(v.Type).SetCodes(entries, len(words)), words, 0)
	}
	return v
}

// codes fills v with n codes. A page that uses few of a large dictionary's entries gets
// a dictionary of just those, which is quicker to look up in than to translate from.
func (s *Scanner) codes(v, entries *column.Vector, n int) {
	used := s.Arena.New(column.Int)
	if !s.decoder.Table(v, used, n) {
		s.decoder.Codes(v.SetCodes(entries, n), entries.N)
		return
	}
	v.Dict = s.Arena.New(entries.Type)
	for _, code := range used.Words {
		if uint64(code) >= uint64(entries.N) {
			s.decoder.Fail("a code is out of range")
			return
		}
		v.Dict.AppendBytes(entries.Bytes(int(code)))
	}
}

// Present returns the values that a column has in the selected rows, and their places
// among those rows. The places are nil if every row has a value, and the values if none has.
func (s *Scanner) Present(ctx context.Context, r *Reader, c *Column, sel Selection) (values *column.Vector, places []uint32, err error) {
	cur, err := s.open(ctx, r, c, sel)
	if err != nil || cur.page == nil {
		return nil, nil, err
	}
	values = s.values(c, &cur)
	return values, cur.places, r.wrap(c, s.decoder.Err())
}

// Read returns a column's value for each selected row.
func (s *Scanner) Read(ctx context.Context, r *Reader, c *Column, sel Selection) (*column.Vector, error) {
	values, places, err := s.Present(ctx, r, c, sel)
	switch {
	case err != nil:
		return nil, err
	case values == nil:
		return s.Arena.Constant(c.Type, column.Value{}, r.Len(sel)), nil
	case places == nil:
		return values, nil
	case len(values.Codes) == 0:
		return s.Arena.Spread(s.Arena.Flat(values), places, r.Len(sel)), nil
	}
	dict := values.Dict
	if dict.Lasting {
		dict = s.dictionaries[c].WithNull
	} else {
		dict.AppendNull()
	}
	codes := s.Arena.Rows(r.Len(sel))
	column.Fill(codes, uint32(dict.N-1))
	for i, place := range places {
		codes[place] = values.Codes[i]
	}
	return s.Arena.Coded(dict, codes), nil
}

// Places returns the places, among the selected rows, of those in which a column has a value.
func (s *Scanner) Places(ctx context.Context, r *Reader, c *Column, sel Selection) ([]uint32, error) {
	if page := c.Page(sel.Block); page == nil || int(page.Count) < r.Blocks[sel.Block] {
		if cur, err := s.open(ctx, r, c, sel); err != nil || cur.page == nil || cur.places != nil {
			return cur.places, err
		}
	}
	return column.Sequence(s.Arena.Rows(r.Len(sel)), 0), nil
}

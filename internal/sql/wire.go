package sql

import (
	"encoding/binary"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// The Remote step of a Division goes to readers in this form. A change to it needs a new cluster.Protocol.
//
//	step:  scan | where | joins | kind | exprs | aggregates | order | limit
//	expr:  its number, counting from 1 in the order in which they end, if it has come before; or 0 | op | type | index | detail | args
//
// Lists follow their lengths. A part that expressions share is sent once, and is shared again.

type stepWriter struct {
	out  []byte
	sent map[*Expr]int
}

// Append appends the Remote step of a Division, for ReadStep. Of a join's Input only the types go.
func (s *Step) Append(dst []byte) []byte {
	w := &stepWriter{out: dst, sent: map[*Expr]int{}}
	w.scan(s.Scan)
	w.exprs(s.Where)
	writeEach(w, s.Joins, func(j *Join) {
		if w.ints(int64(j.Kind), column.Bit(j.Input != nil)); j.Input != nil {
			writeEach(w, j.Input.Types(), func(t column.Type) { w.ints(int64(t)) })
		}
		w.exprs(j.Calls, j.Keys, j.On, j.Where)
	})
	w.ints(int64(s.Kind))
	w.exprs(s.Exprs)
	writeEach(w, s.Aggregates, func(a *Aggregate) {
		w.out = a.Func.Append(w.out, a.Call)
		w.ints(int64(a.Type), column.Bit(a.Distinct))
		w.exprs(a.Args, a.Where)
	})
	writeEach(w, s.Order, func(key SortKey) {
		w.expr(key.Expr)
		w.ints(column.Bit(key.Descending), column.Bit(key.NullsFirst))
	})
	w.ints(s.Limit)
	return w.out
}

func writeEach[T any](w *stepWriter, items []T, write func(T)) {
	w.out = encoding.AppendCount(w.out, len(items))
	for _, item := range items {
		write(item)
	}
}

func (w *stepWriter) ints(ints ...int64) {
	for _, n := range ints {
		w.out = binary.AppendVarint(w.out, n)
	}
}

func (w *stepWriter) text(s string) { w.out = encoding.AppendSized(w.out, s) }

func (w *stepWriter) keyRange(r column.KeyRange) {
	w.out = encoding.AppendSized(w.out, r.Low)
	if w.ints(column.Bit(r.High != nil)); r.High != nil {
		w.out = encoding.AppendSized(w.out, r.High)
	}
}

func (w *stepWriter) scan(s *Scan) {
	w.text(s.Table.Name)
	w.out = function.AppendHeadings(w.out, s.Columns)
	if w.ints(s.Times.Low, s.Times.High, s.Versions.Low, s.Versions.High, column.Bit(s.Table.Aggregate != nil)); s.Table.Aggregate == nil {
		return
	}
	writeEach(w, s.Table.Aggregate.Keys, w.text)
	w.keyRange(s.Keys)
	writeEach(w, s.Seek, func(set column.KeySet) { writeEach(w, set, w.keyRange) })
	if w.ints(int64(s.fixed), column.Bit(s.Cut != nil)); s.Cut != nil {
		w.keyRange(s.Cut.Range)
		w.exprs(s.Cut.Keys)
	}
}

func (w *stepWriter) exprs(lists ...[]*Expr) {
	for _, list := range lists {
		writeEach(w, list, w.expr)
	}
}

func (w *stepWriter) expr(e *Expr) {
	if w.out = encoding.AppendCount(w.out, w.sent[e]); w.sent[e] > 0 {
		return
	}
	switch w.ints(int64(e.Op), int64(e.Type), int64(e.Index)); e.Op {
	case Constant:
		w.out = function.AppendValues(w.out, e.Value)
	case Call:
		w.out = function.AppendValues(e.Func.Append(w.out), e.List...)
	case SetCall:
		w.out = e.Set.Append(w.out)
	}
	w.exprs(e.Args)
	w.sent[e] = len(w.sent) + 1
}

type stepReader struct {
	*encoding.Decoder
	seen  []*Expr
	depth int
}

// maxSentDepth keeps damaged bytes from overflowing the stack. A reader refuses a step that nests more deeply, and the root then does it.
const maxSentDepth = 10_000

// ReadStep reads what Append wrote. The step is of no use if the decoder has failed, and otherwise keeps its bytes.
func ReadStep(d *encoding.Decoder) *Step {
	r := &stepReader{Decoder: d}
	s := &Step{Source: Source{Scan: r.scan()}, Where: r.exprs(), Joins: readEach(r, r.join), Kind: Kind(r.Varint()), Exprs: r.exprs()}
	s.Aggregates = readEach(r, func() *Aggregate {
		f, call := function.ReadAggregate(d)
		return &Aggregate{Func: f, Call: call, Type: r.kind(), Distinct: r.flag(), Args: r.exprs(), Where: r.exprs()}
	})
	s.Order = readEach(r, func() SortKey { return SortKey{r.expr(), r.flag(), r.flag()} })
	if s.Limit = r.Varint(); s.Kind > Sort {
		d.Fail("a step of kind %d", s.Kind)
	}
	return s
}

func readEach[T any](r *stepReader, read func() T) (items []T) {
	for n := r.Count(r.Left()); n > 0 && r.Err() == nil; n-- {
		items = append(items, read())
	}
	return items
}

func (r *stepReader) flag() bool        { return r.Varint() == 1 }
func (r *stepReader) kind() column.Type { return column.Type(r.Varint()) }
func (r *stepReader) text() string      { return string(r.Sized()) }
func (r *stepReader) exprs() []*Expr    { return readEach(r, r.expr) }

func (r *stepReader) keyRange() (keys column.KeyRange) {
	if keys.Low = r.Sized(); r.flag() {
		keys.High = append([]byte{}, r.Sized()...)
	}
	return keys
}

func (r *stepReader) scan() *Scan {
	s := &Scan{Table: schema.Table{Name: r.text()}, Columns: function.ReadHeadings(r.Decoder),
		Times: schema.Range{Low: r.Varint(), High: r.Varint()}, Versions: schema.Range{Low: r.Varint(), High: r.Varint()}}
	if !r.flag() {
		return s
	}
	s.Table.Aggregate, s.Keys = &schema.Aggregate{Keys: readEach(r, r.text)}, r.keyRange()
	s.Seek = readEach(r, func() column.KeySet { return readEach(r, r.keyRange) })
	if s.fixed = int(r.Varint()); r.flag() {
		s.Cut = &Cut{r.keyRange(), r.exprs()}
	}
	return s
}

func (r *stepReader) join() *Join {
	j := &Join{Kind: JoinKind(r.Varint())}
	if r.flag() {
		j.Input = project(Source{}, readEach(r, func() *Expr { return null(r.kind()) }))
	}
	j.Calls, j.Keys, j.On, j.Where = r.exprs(), r.exprs(), r.exprs(), r.exprs()
	return j
}

func (r *stepReader) expr() *Expr {
	if number := r.Count(len(r.seen)); number > 0 {
		return r.seen[number-1]
	}
	e := &Expr{Op: Op(r.Varint()), Type: r.kind(), Index: int(r.Varint())}
	r.depth++
	defer func() { r.depth-- }()
	if e.Op == Column && (e.Index < 0 || SourceOf(e.Index) >= maxSources) {
		r.Fail("a column with the number %d", e.Index)
	} else if r.depth > maxSentDepth {
		r.Fail("its expressions nest too deeply")
	}
	switch e.Op {
	case Constant:
		if values := function.ReadValues(r.Decoder); len(values) == 1 {
			e.Value = values[0]
		}
	case Call:
		e.Func, e.List = function.ReadScalar(r.Decoder), function.ReadValues(r.Decoder)
	case SetCall:
		e.Set = function.ReadSet(r.Decoder)
	case Column, And, Or, Case, Coalesce, Try:
	default:
		r.Fail("an expression of kind %d", e.Op)
	}
	if e.Args = r.exprs(); r.Err() != nil {
		return null(e.Type)
	}
	r.seen = append(r.seen, finish(e))
	return e
}

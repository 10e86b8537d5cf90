package column

// Names that have a meaning in every event table.
const (
	TimeName    = "timestamp"
	VersionName = "_version"
	EventName   = "_event"
	WeightName  = "_weight"
)

// RestoredName marks the rows that came from the archive. It is not UTF-8, so no sender or query can use it, and it is no part of an event.
const RestoredName = "\xf8"

// Events is a set of events in columns. Each has a time; every other field may be absent.
type Events struct {
	Times   []int64
	Columns []Sparse
	// Loose holds the values of names that have no column: a sender
	// that invents a name for each event must not cost a column for each.
	Loose Loose
}

// Sparse holds the values of one name and type.
type Sparse struct {
	Name   string
	Rows   []uint32 // the rows that have a value, ascending
	Values *Vector  // flat, without NULLs
}

// Loose is a list of named values, in no order.
type Loose struct {
	Rows   []uint32
	names  Vector
	tagged Vector
}

// Add appends a value.
func (l *Loose) Add(row uint32, name []byte, value Value) {
	if len(l.Rows) == 0 {
		l.names.Reset(Text)
		l.tagged.Reset(Mixed)
	}
	l.Rows = append(l.Rows, row)
	l.names.AppendBytes(name)
	l.tagged.Data = value.AppendTagged(l.tagged.Data)
	l.tagged.EndBytes()
}

// Name returns the name of entry i.
func (l *Loose) Name(i int) []byte { return l.names.Bytes(i) }

// Value returns the value of entry i.
func (l *Loose) Value(i int) Value { return l.tagged.Value(i) }

// Truncate keeps the first n entries.
func (l *Loose) Truncate(n int) {
	if n < len(l.Rows) {
		l.Rows = l.Rows[:n]
		l.names.Truncate(n)
		l.tagged.Truncate(n)
	}
}

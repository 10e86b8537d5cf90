package lines

// An event takes no further line once it has MaxLines, or spans maxSize bytes. So a
// file whose lines stop fitting its format still loads, and can still be cut.
const (
	MaxLines = 10_000
	maxSize  = 4 << 20
)

// A Group is the lines of one event. It lasts until the next is read.
type Group[H any] struct {
	Head       H      // what was read of the first line
	Text       []byte // the lines that are not blank, joined by line feeds
	Start, End int    // in the input
}

// A Rule reads a line into head, and reports whether it starts an event. If not, it goes with the event whose first line gave current.
type Rule[H any] func(line []byte, head, current *H) bool

// Groups visits the events of a text. The first line starts one, whatever the rule says.
func Groups[H any](text []byte, starts Rule[H], visit func(*Group[H]) error) error {
	var g Group[H]
	var head H
	var joined []byte
	count := 0
	for start, line := range All(text) {
		if !starts(line, &head, &g.Head) && count > 0 && count < MaxLines && start-g.Start < maxSize {
			if count++; count == 2 {
				joined = append(joined[:0], g.Text...)
			}
			joined = append(append(joined, '\n'), line...)
			g.Text, g.End = joined, start+len(line)
			continue
		}
		if count > 0 {
			if err := visit(&g); err != nil {
				return err
			}
		}
		g.Head, g.Text, g.Start, g.End, count = head, line, start, start+len(line), 1
	}
	if count == 0 {
		return nil
	}
	return visit(&g)
}

// Cut returns where the last event begins in the start of a long text, since more of its lines may follow.
// It reads on from the last line of which sure says that it starts an event whatever came before.
func Cut[H any](text []byte, starts Rule[H], sure func(line []byte) bool) int {
	from := Last(text, sure)
	at := from
	_ = Groups(Whole(text)[from:], starts, func(g *Group[H]) error {
		at = from + g.Start
		return nil
	})
	return at
}

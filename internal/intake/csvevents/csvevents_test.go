package csvevents

import (
	"bytes"
	"encoding/csv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
)

func TestDetect(t *testing.T) {
	for want, texts := range map[bool][]string{
		true: {
			"a,b\n1,2\n", "name,city\nAnna,Bern\n", "sep=;\nx\n", "Report\n\nn;s\n1;a\n", "2026-01-01,cart,3\n2026-01-02,cart,4\n",
			"time,level,message\n\"2026-01-01 10:00:00,123\",INFO,a=b\n", "INFO,WARN,ERROR\n1,2,3\n", "Order date , Unit price\n2026-01-01 , 3\n",
		},
		false: {
			"2026-01-01 10:00:00,123 INFO started\n2026-01-01 10:00:01,456 INFO ready\n",
			"2026-01-01 10:00:00,123,INFO,7\n2026-01-01 10:00:01,456,INFO,8\n",
			"[2026-01-01 10:00:00,123] a,1,2\n[2026-01-01 10:00:01,123] b,1,2\n",
			"INFO starting,port open\nWARN slow,retrying\n", "worker started,ready\nworker stopped,idle\n",
			"Jan  1 10:00:00 host app: a,1,2\nJan  1 10:00:01 host app: b,3,4\n", "a=1,b=2,3\na=2,b=3,4\n",
			"2026-01-01 10:00:00|INFO|7|up\n2026-01-01 10:00:01|INFO|7|down\n", "Well then, here we go again\nAnd so, it goes on and on\n",
			"starting\nloading\nready\nred,green\nblue,grey\ndone\n", "one line,only\n",
		},
	} {
		for _, text := range texts {
			if Detect([]byte(text)) != want {
				t.Errorf("Detect(%q) is not %v", text, want)
			}
		}
	}
}

func TestTheLimitOnTheSearchForAClosingQuote(t *testing.T) {
	const limit, sound, stray = 16 << 20, "n,s\n1,a\n", "2,\"open\n"
	row := "3," + strings.Repeat("x", 1021) + "\n"
	text := []byte(sound + stray + strings.Repeat(row, limit/len(row)))
	// Within the limit the row may still be open, so the cut is before it. At the limit only the last row is held back.
	for size, want := range map[int]int{len(text) - 1: len(sound), len(text): len(text) - len(row)} {
		if at, _ := NewCutter([]byte(sound), Options{}).Cut(text[:size]); at != want {
			t.Errorf("with %d bytes after the quote's line the cut is at %d, want %d", size-len(sound+stray), at, want)
		}
	}
}

func parse(text []byte, options Options) (*event.Builder, error) {
	b := new(event.Builder)
	b.Reset()
	b.Limits, b.LineOf = budget.DefaultLimits(), func(int) int { return 1 }
	return b, Parse(text, options, b)
}

// FuzzParse checks that any text is read or refused, that cutting it loses no row, and that quoted cells are as encoding/csv has them.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,\"x\"\"\ny\"\n2,3\n4,5\n", "sep=;\nT;;\n\na;b;c\n1.234,5;(7);01/02/2026\n;;\n1;2;13/02/26\n", "1\t\"a\n2\t=\"007\"\n3\t1 234\n",
	} {
		f.Add([]byte(seed), uint8(14))
	}
	f.Fuzz(func(t *testing.T, text []byte, cut uint8) {
		if !utf8.Valid(text) {
			return
		}
		Detect(text)
		checkQuoting(t, text)
		whole, err := parse(text, Options{})
		if fault.Is(err, fault.Internal) {
			t.Fatal(err)
		}
		cutter := NewCutter(text, Options{})
		at, opening := cutter.Cut(text[:min(int(cut), len(text))])
		if err != nil || at == 0 {
			return
		}
		rows := 0
		for _, part := range [][]byte{text[:at], append(bytes.Clone(opening), text[at:]...)} {
			b, err := parse(part, cutter.Options(part))
			if err != nil {
				t.Fatalf("the part %q: %v", part, err)
			}
			rows += b.Rows()
		}
		if rows != whole.Rows() {
			t.Errorf("%d rows when cut at %d, and %d whole", rows, at, whole.Rows())
		}
	})
}

func checkQuoting(t *testing.T, text []byte) {
	cells := strings.Split(string(text), "|")
	var written bytes.Buffer
	if err := csv.NewWriter(&written).WriteAll([][]string{cells}); err != nil || len(cells) > maxCells {
		return
	}
	r := reader{text: written.Bytes(), separator: ','}
	if err := r.next(); err != nil || r.more() || len(r.cells) != len(cells) {
		t.Fatalf("%q gave %d cells (%v)", written.Bytes(), len(r.cells), err)
	}
	for i, c := range r.cells {
		if want := cells[i]; !c.literal && string(c.text) != want && (c.quoted || string(c.text) != strings.TrimSpace(want)) {
			t.Errorf("%q was read as %q", want, c.text)
		}
	}
}

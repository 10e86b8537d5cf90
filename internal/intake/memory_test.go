package intake_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/intake/event"
)

// allocated returns how many bytes some work allocates.
func allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestALongPrefixOverManyKeysTakesBoundedMemory(t *testing.T) {
	const keys = 50_000 // 200 MB of names, written out
	parser, prefix := &intake.Parser{Limits: budget.DefaultLimits()}, strings.Repeat("p", 4000)
	parser.Limits.MaxEventSize = 1 << 20
	object := `{"` + prefix + `":{` + numbered(`"%d":1,`, keys) + `"last":1}}`
	for _, c := range []struct {
		name, format, text string
		refused            bool
	}{
		{"JSON", "json", object, true},
		{"one key many times", "json", `{"` + prefix + `":{` + strings.Repeat(`"a":1,`, keys) + `"a":1}}`, true},
		// These keep the line whole, without its fields.
		{"JSON in a log's line", "log", "2026-01-31 15:04:05 INFO " + object, false},
		{"structured data", "syslog", `<14>1 - h a - - [` + prefix + numbered(` k%d=""`, keys) + `] text`, false},
	} {
		var batch *intake.Batch
		var err error
		size := allocated(func() { batch, err = parser.Parse([]byte(c.text), intake.Options{Format: c.format}, logClock) })
		if size > 80<<20 {
			t.Errorf("%s: %d KB took %d MB", c.name, len(c.text)>>10, size>>20)
		}
		if c.refused && (err == nil || fault.From(err).Code != "event_too_large") || !c.refused && (err != nil || len(batch.Times) != 1) {
			t.Errorf("%s: %v", c.name, err)
		}
	}
	if _, err := parser.Parse([]byte(`{`+numbered(`"%d":1,`, 2*keys)+`"last":1}`), intake.Options{}, logClock); err != nil {
		t.Errorf("a wide event within the limit: %v", err)
	}
}

func TestAPairOfDateAndTimeCostsOnlyTheRowsThatHaveIt(t *testing.T) {
	text := strings.Repeat("{}\n", 100_000)
	for i := range 100 { // each spelling of the name is a source of times
		name := []byte("event_time")
		for at := range name {
			if i>>at&1 == 1 && name[at] != '_' {
				name[at] -= 'a' - 'A'
			}
		}
		text += fmt.Sprintf(`{"event_date":"2026-01-31","%s":"15:04:05"}`+"\n", name)
	}
	var batch *intake.Batch
	var err error
	size := allocated(func() {
		batch, err = (&intake.Parser{Limits: budget.DefaultLimits()}).Parse([]byte(text), intake.Options{}, logClock)
	})
	if err != nil || size > 32<<20 || batch.Times[len(batch.Times)-1] != 1769871845e9 {
		t.Errorf("took %d MB: %v", size>>20, err)
	}
}

func TestABuilderLetsGoOfWhatEarlierBatchesGrew(t *testing.T) {
	b, value := new(event.Builder), make([]byte, 8<<20)
	b.Reset()
	first := b.Named("0")
	for i := range 10 {
		b.AddBytes(b.Named(fmt.Sprint(i)), column.Text, value)
		b.Reset()
	}
	if b.Named("0") == first {
		t.Error("it still holds the memory of the first of ten large batches, each of which had another field")
	}
}

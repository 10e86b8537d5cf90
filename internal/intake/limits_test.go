package intake_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake"
)

func TestTheLimitOnLinesAboveAHeader(t *testing.T) {
	table, want := "item,n\ntea,1\npot,2\n", []string{`0 [item="tea" n=1]`, `0 [item="pot" n=2]`}
	for titles, found := range map[int]bool{32: true, 33: false} {
		text := numbered("Note %d\n", titles) + table
		if got, warnings := read(t, []byte(text), intake.Options{Format: "csv"}); slices.Equal(got, want) != found {
			t.Errorf("below %d lines: %q %q", titles, got, warnings)
		}
		named := intake.Options{CSV: intake.CSVOptions{Header: fmt.Sprint(titles + 1)}}
		if got, _ := read(t, []byte(text), named); !slices.Equal(got, want) {
			t.Errorf("below %d lines, with the header's line given: %q", titles, got)
		}
	}
}

func TestTheLimitOnTheSearchForAnEventsEnd(t *testing.T) {
	if testing.Short() {
		t.Skip("holds 256 MiB")
	}
	const limit = 256 << 20
	piece := strings.Repeat("x", 1<<20)
	for _, size := range []int{limit, limit + 1} {
		var pieces []io.Reader
		for left := size; left > 0; left -= len(piece) {
			pieces = append(pieces, strings.NewReader(piece[:min(left, len(piece))]))
		}
		splitter, err := intake.NewSplitter(io.MultiReader(append(pieces, strings.NewReader("\nnext\n"))...), intake.Options{Format: "text"}, 96<<20)
		if err != nil {
			t.Fatal(err)
		}
		part, err := splitter.Next()
		refused := fault.Is(err, fault.TooLarge) && strings.Contains(err.Error(), "line 1: an event does not end within 256 MiB")
		if size == limit && len(part.Data) != size+1 || size > limit && !refused {
			t.Errorf("a line of %d bytes gives a part of %d: %v", size, len(part.Data), err)
		}
	}
}

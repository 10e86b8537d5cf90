package syslog

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/intake"
)

const frameLimit = 20

// frames returns each message, after the number of its flaw.
func frames(stream io.Reader) (messages []string) {
	f := &framer{source: bufio.NewReaderSize(stream, 16), limit: frameLimit}
	for {
		text, problem, err := f.next()
		if len(text) > 0 {
			messages = append(messages, fmt.Sprint(problem, ":", string(text)))
		}
		if err != nil {
			return messages
		}
	}
}

var streams = map[string][]string{
	"<1>a\n\n<1>b\r\n<1>c\x00<1>d":                  {"0:<1>a", "0:<1>b", "0:<1>c", "0:<1>d"},
	"6 <1>a\nb5 <1>c\n\n4 <1>d3 abc<1>e\n":          {"0:<1>a\nb", "0:<1>c", "0:<1>d", "0:abc", "0:<1>e"},
	"404 not found\n2026-01-31 up\n7\n12":           {"0:404 not found", "0:2026-01-31 up", "0:7", "0:12"},
	"12 varve_x <1>a4 <1>b":                         {"0:varve_x <1>a", "0:<1>b"},
	"3 varves\n1 v\n2 var":                          {"0:3 varves", "0:1 v", "0:2 var"},
	"12345678901 <1>a\n":                            {"0:12345678901 <1>a"},
	"<1>4567890123456789é and more\n<1>next\n":      {"1:<1>4567890123456789", "0:<1>next"},
	"<1>45678901234567890\r\n":                      {"0:<1>45678901234567890"},
	"30 <1>4567890123456789012345\n78904 <1>x":      {"1:<1>45678901234567890", "0:<1>x"},
	"999999999 <1>a":                                {"2:<1>a"},
	"<14>1 - - - - - [a\n<14>Feb 30 25:61:00 a b:c": {"0:<14>1 - - - - - [a", "1:<14>Feb 30 25:61:00 "},
}

func TestFrames(t *testing.T) {
	for stream, want := range streams {
		for _, source := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			if got := frames(source); !slices.Equal(got, want) {
				t.Errorf("%q: got %q, want %q", stream, got, want)
			}
		}
	}
}

// FuzzStream checks that frames do not depend on how the bytes arrive, and that no message refuses its batch.
func FuzzStream(f *testing.F) {
	for stream := range streams {
		f.Add(stream)
	}
	f.Add(`<165>1 2026-01-31T15:04:05Z a b 1 c [d e="f"] {"date":"01/02/2026"}`)
	f.Add("<189>52: *Jan 31 15:04:05.250 CST: %A-3-B: \xff")
	f.Fuzz(func(t *testing.T, stream string) {
		whole, dripped := frames(strings.NewReader(stream)), frames(iotest.OneByteReader(strings.NewReader(stream)))
		if !slices.Equal(whole, dripped) || slices.ContainsFunc(whole, func(m string) bool { return len(m) > frameLimit+2 }) {
			t.Errorf("at once %q, by the byte %q", whole, dripped)
		}
		body := batch{}.append("::1", 1, []byte(stream), sound).append("", 2, []byte("<1>next"), cutOff)
		batches, err := (&intake.Parser{Limits: budget.DefaultLimits()}).Decode(body, decode, "logs", intake.Options{Timezone: "UTC"}, time.Unix(1e9, 0))
		if err != nil || len(batches[0].Times) != 2 || batches[0].Times[1] != 2 {
			t.Errorf("decode: %v", err)
		}
	})
}

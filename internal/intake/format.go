package intake

import (
	"bytes"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/accesslog"
	"github.com/varve-db/varve/internal/intake/bulk"
	"github.com/varve-db/varve/internal/intake/containerlog"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/journal"
	"github.com/varve-db/varve/internal/intake/jsonevents"
	"github.com/varve-db/varve/internal/intake/lines"
	"github.com/varve-db/varve/internal/intake/logfmt"
	"github.com/varve-db/varve/internal/intake/otlp"
	"github.com/varve-db/varve/internal/intake/patternlog"
	"github.com/varve-db/varve/internal/intake/plainlog"
	"github.com/varve-db/varve/internal/intake/shape"
	"github.com/varve-db/varve/internal/intake/syslogevents"
	"github.com/varve-db/varve/internal/intake/textevents"
)

type format struct {
	name    string
	aliases []string
	// detect says whether the start of a text is in the format.
	detect func(text []byte) bool
	parse  func(text []byte, b *event.Builder) error
	// rows reads the text for a declared table. If it is nil, the fields of the events are taken for columns.
	rows func(text []byte, b *event.Builder, rows event.Rows) error
	// cutter returns the cut for the text that has this start.
	cutter func(head []byte) cut
}

// A cut splits the start of a long text into a part that stands alone, and
// what the next part must begin with. Both are nil if it needs more text.
type cut func(text []byte) (part, carried []byte)

func always(c cut) func([]byte) cut { return func([]byte) cut { return c } }

// between returns the cutter of a format whose parts need nothing from those before.
func between(find func(text []byte) int) func([]byte) cut {
	return always(func(text []byte) (part, carried []byte) { return cutAt(text, find(text), nil) })
}

const patternName = "pattern"

// formats are tried in this order: the kinds of JSON before JSON, and strict layouts before loose ones.
// Package lines has the way to judge a sample.
var formats = []format{
	{"bulk", nil, bulk.Detect, bulk.Parse, bulk.ParseRows, always(cutBulk)},
	{"journald", nil, journal.Detect, journal.Parse, nil, between(journal.Cut)},
	{"docker", nil, containerlog.DetectDocker, containerlog.ParseDocker, nil, between(containerlog.CutDocker)},
	{"otlp", nil, otlp.Detect, otlp.Parse, nil, always(otlp.Cut)},
	{"json", []string{"ndjson", "jsonl"}, isJSON, jsonevents.Parse, jsonevents.ParseRows, always(cutJSON)},
	{"cri", nil, containerlog.DetectCRI, containerlog.ParseCRI, nil, between(containerlog.CutCRI)},
	{"access", []string{"apache", "nginx"}, accesslog.Detect, accesslog.Parse, nil, always(cutLines)},
	{"syslog", nil, syslogevents.Detect, syslogevents.Parse, nil, between(syslogevents.Cut)},
	{"logfmt", nil, logfmt.Detect, parseLogfmt, logfmt.ParseRows, always(cutLines)},
	csvFormat(CSVOptions{}),
	{"log", nil, plainlog.Detect, plainlog.Parse, nil, between(plainlog.Cut)},
	{patternName, nil, func([]byte) bool { return false }, nil, nil, between(patternlog.Cut)}, // Options.format gives it its parser
	{"text", nil, func([]byte) bool { return true }, textevents.Parse, textevents.ParseRows, always(cutLines)},
}

// FormatNames returns the names that Options.Format may have.
func FormatNames() (names []string) {
	for _, f := range formats {
		names = append(append(names, f.name), f.aliases...)
	}
	return append(names, Parquet)
}

// FormatName returns the format that the options settle, or "" if the content must.
func (o Options) FormatName() string {
	if o.Format == "" && o.Pattern != "" {
		return patternName
	} else if o.Format == "" && o.CSV.Separator+o.CSV.Header+o.CSV.Columns != "" {
		return "csv"
	}
	return o.Format
}

// format returns the format in which to read a text.
func (o Options) format(text []byte) (*format, error) {
	f, err := formatOf(o.FormatName(), text)
	if err == nil && f.name == "csv" && o.Pattern == "" {
		return new(csvFormat(o.CSV)), o.CSV.Check()
	} else if err != nil || f.name != patternName && o.Pattern == "" {
		return f, err
	} else if f.name != patternName {
		return nil, fault.Invalid.New("invalid_option", "a pattern cannot be used with the format %s", f.name)
	}
	pattern, err := patternlog.Compile(o.Pattern)
	own := *f
	own.parse = func(text []byte, b *event.Builder) error { return patternlog.Parse(text, b, pattern) }
	return &own, err
}

func formatOf(name string, text []byte) (*format, error) {
	for i, f := range formats {
		if name == "" && f.detect(text) || name == f.name || slices.Contains(f.aliases, name) {
			return &formats[i], nil
		}
	}
	return nil, fault.Invalid.New("invalid_option", "no format %s; there are %s", fault.Quote(name), strings.Join(FormatNames(), ", "))
}

// isJSON allows for a few lines of other text among the first, as a program's banner leaves in its log.
func isJSON(text []byte) bool {
	const sample = 16
	text = bytes.TrimSpace(text)
	for i := 0; i < sample && (bytes.HasPrefix(text, []byte("```")) || bytes.HasPrefix(text, []byte("//"))); i++ { // a fence or a comment
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	if bytes.HasPrefix(text, []byte("{")) || jsonevents.OpensArray(text) {
		return true
	}
	isObject := func(line []byte) bool { return bytes.HasPrefix(line, []byte(`{"`)) }
	seen, objects, logged := 0, 0, 0
	for line := range bytes.Lines(text) {
		if isObject(line) {
			objects++
		} else if plainlog.Detect(line) {
			logged++
		}
		if seen++; seen == sample {
			break
		}
	}
	if fit, of := lines.Count(text, isObject); 3*fit > 2*of { // the banner is a long one
		return true
	}
	// A plain log may print an object below each of its lines.
	return objects > 0 && 3*objects >= seen && (logged < 2 || logged < objects)
}

func parseLogfmt(text []byte, b *event.Builder) error {
	return logfmt.Parse(text, b, shape.New(b).Finish)
}

func cutLines(text []byte) (part, carried []byte) {
	return cutAt(text, bytes.LastIndexByte(text, '\n')+1, nil)
}

func cutBulk(text []byte) (part, carried []byte) { return cutAt(text, bulk.Cut(text), nil) }

func cutJSON(text []byte) (part, carried []byte) {
	at, inArray := jsonevents.Cut(text)
	if !inArray {
		return cutAt(text, at, nil)
	}
	part, carried = cutAt(text, at, []byte("["))
	part[at-1] = ']'
	return part, carried
}

func cutAt(text []byte, at int, opening []byte) (part, carried []byte) {
	if at == 0 {
		return nil, nil
	}
	return text[:at], slices.Concat(opening, text[at:])
}

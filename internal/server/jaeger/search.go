package jaeger

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/telemetry"
)

const (
	defaultTraces, maxTraces = 100, 1500
	maxTags                  = 32
	// The ranges that Jaeger reads when a client gives none.
	searchLookback, dependencyLookback = 48 * time.Hour, 24 * time.Hour
)

// options reads the parameters of a URL, and keeps its first error.
type options struct {
	url.Values
	err error
}

func optionsOf(rawQuery string) *options {
	values, err := url.ParseQuery(rawQuery)
	if err != nil {
		err = fault.Invalid.New("invalid_option", "the options in the URL cannot be read: %.200v", err)
	}
	return &options{values, err}
}

func (o *options) refuse(name, want string) {
	if o.err == nil {
		o.err = fault.Invalid.New("invalid_option", "%s must be %s, not %s", name, want, fault.Quote(o.Get(name)))
	}
}

// number returns a whole number from 0 up, or -1 if it is not given.
func (o *options) number(name, want string, most int64) int64 {
	if o.Get(name) == "" {
		return -1
	}
	n, err := strconv.ParseInt(o.Get(name), 10, 64)
	if err != nil || n < 0 || n > most {
		o.refuse(name, want)
	}
	return n
}

// nanos returns a count of some unit in nanoseconds, or the default.
func (o *options) nanos(name, want string, unit time.Duration, otherwise int64) int64 {
	if n := o.number(name, want, math.MaxInt64/int64(unit)); n >= 0 {
		return n * int64(unit)
	}
	return otherwise
}

// tags reads both forms: tags={"key":"value"} and tag=key:value.
func (o *options) tags() (tags [][2]string) {
	for _, pair := range o.Values["tag"] {
		key, value, ok := strings.Cut(pair, ":")
		if tags = append(tags, [2]string{key, value}); !ok {
			o.refuse("tag", "key:value")
		}
	}
	for _, object := range o.Values["tags"] {
		var members map[string]json.RawMessage
		if object != "" && json.Unmarshal([]byte(object), &members) != nil {
			o.refuse("tags", `a JSON object such as {"error":"true"}`)
		}
		for _, key := range slices.Sorted(maps.Keys(members)) {
			tags = append(tags, [2]string{key, textOf(members[key])})
		}
	}
	if len(tags) > maxTags && o.err == nil {
		o.err = fault.Invalid.New("invalid_option", "a search may have %d tags", maxTags)
	}
	return tags
}

func (p *params) between(from, to int64) string {
	return "timestamp BETWEEN " + p.add(column.Value{Type: column.Time, Word: from}) + " AND " + p.add(column.Value{Type: column.Time, Word: to})
}

// tagFields has the fields behind the tags that a span's own fields are shown as.
var tagFields = map[string]string{
	"span.kind": "kind", "otel.status_code": "status", "otel.status_description": "status_message", "w3c.tracestate": "trace_state",
}

// hasTag returns the condition that a span or its process shows a tag.
func (p *params) hasTag(key, value string) string {
	is := func(name, value string) string { return "field(" + p.text(name) + ")::text = " + p.text(value) }
	var tests []string
	for _, prefix := range []string{"", telemetry.RecordPrefix, telemetry.ScopePrefix, telemetry.ResourcePrefix} {
		tests = append(tests, is(prefix+key, value))
	}
	switch field := tagFields[key]; {
	case key == "error" && value == "true":
		tests = append(tests, is("status", "error"))
	case key == "error" && value == "false":
		return "(" + p.hasTag(key, "true") + " IS NOT TRUE)"
	case field == "status":
		tests = append(tests, is(field, strings.ToLower(value)))
	case field != "":
		tests = append(tests, is(field, value))
	}
	return "(" + strings.Join(tests, " OR ") + ")"
}

// Search returns the traces that have a span that meets all the conditions in a URL's query, the latest such first.
func (t Table) Search(ctx context.Context, rawQuery string) ([]Trace, error) {
	o := optionsOf(rawQuery)
	if ids := o.Values["traceID"]; len(ids) > maxTraces {
		return nil, fault.Invalid.New("invalid_option", "a search may name %d traces", maxTraces)
	} else if len(ids) > 0 && o.err == nil {
		return t.Traces(ctx, ids...)
	}
	const micros = "microseconds since 1970"
	var p params
	end := o.nanos("end", micros, time.Microsecond, t.Runner.Now().UnixNano())
	// The end is rounded down, as a span's start is when it is shown.
	tests := []string{p.between(o.nanos("start", micros, time.Microsecond, end-int64(searchLookback)), max(end, end+999)), "field('trace_id') IS NOT NULL"}
	for _, pair := range [][2]string{{"service", "service"}, {"operation", "name"}} {
		if value := o.Get(pair[0]); value != "" {
			tests = append(tests, "field('"+pair[1]+"')::text = "+p.text(value))
		}
	}
	for _, pair := range [][2]string{{"minDuration", ">="}, {"maxDuration", "<="}} {
		if duration, err := time.ParseDuration(o.Get(pair[0])); err == nil {
			tests = append(tests, "field('duration_ms') "+pair[1]+p.add(column.FloatValue(float64(duration)/1e6)))
		} else if o.Get(pair[0]) != "" {
			o.refuse(pair[0], "a duration such as 250ms or 1.5s")
		}
	}
	for _, tag := range o.tags() {
		tests = append(tests, p.hasTag(tag[0], tag[1]))
	}
	limit := int(o.number("limit", fmt.Sprint("from 1 to ", maxTraces), maxTraces))
	if o.err != nil {
		return nil, o.err
	} else if limit <= 0 {
		limit = defaultTraces
	}
	ids, err := t.latest(ctx, strings.Join(tests, " AND "), p, limit)
	if err != nil {
		return nil, err
	}
	return t.fetch(ctx, ids)
}

// latest returns the ids of the traces with the latest spans that meet a condition. The latest few spans
// are found without reading the others, and are mostly of enough traces; only if not are all grouped.
func (t Table) latest(ctx context.Context, condition string, p params, limit int) (ids []string, err error) {
	const spansPerTrace = 20
	sql, rows, seen := `SELECT field('trace_id')::text FROM {spans} WHERE `+condition, 0, map[string]bool{}
	gather := func(row []column.Value) error {
		if rows++; len(ids) < limit && !seen[string(row[0].Bytes)] {
			id := string(row[0].Bytes)
			ids, seen[id] = append(ids, id), true
		}
		return nil
	}
	err = t.query(ctx, fmt.Sprint(sql, ` ORDER BY timestamp DESC LIMIT `, spansPerTrace*limit), p, gather)
	if err == nil && len(ids) < limit && rows == spansPerTrace*limit {
		err = t.query(ctx, fmt.Sprint(sql, ` GROUP BY 1 ORDER BY max(timestamp) DESC LIMIT `, limit), p, gather)
	}
	return ids, err
}

// A Dependency counts the spans of one service whose parent is of another.
type Dependency struct {
	Parent string `json:"parent"`
	Child  string `json:"child"`
	Calls  int64  `json:"callCount"`
}

// Dependencies returns those among the spans in the range that a URL's query gives.
func (t Table) Dependencies(ctx context.Context, rawQuery string) ([]Dependency, error) {
	o := optionsOf(rawQuery)
	end := o.nanos("endTs", "milliseconds since 1970", time.Millisecond, t.Runner.Now().UnixNano())
	start := end - o.nanos("lookback", "milliseconds", time.Millisecond, int64(dependencyLookback))
	if o.err != nil {
		return nil, o.err
	}
	var p params
	side := `(SELECT field('trace_id')::text AS trace, field('%s')::text AS span, field('service')::text AS service FROM {spans} WHERE ` + p.between(start, end) + `)`
	sql := `SELECT parent.service, child.service, count(*) FROM ` + fmt.Sprintf(side, "span_id") + ` parent JOIN ` + fmt.Sprintf(side, "parent_span_id") +
		` child USING (trace, span) WHERE parent.service <> child.service GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT ` + p.add(column.IntValue(maxListed))
	dependencies := []Dependency{}
	err := t.query(ctx, sql, p, func(row []column.Value) error {
		dependencies = append(dependencies, Dependency{string(row[0].Bytes), string(row[1].Bytes), row[2].Word})
		return nil
	})
	return dependencies, err
}

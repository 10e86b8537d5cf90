package function

import (
	"bytes"
	"errors"
	"math"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/moment"
)

// looksNumeric is a quick test that keeps out what strconv would take and SQL does not, such as 0x1p4.
func looksNumeric(s string) bool { return s != "" && strings.Trim(s, "0123456789+-.eE") == "" }

func namesNonFinite(s string) bool {
	word := strings.TrimLeft(s, "+-")
	return strings.EqualFold(word, "nan") || strings.EqualFold(word, "inf") || strings.EqualFold(word, "infinity")
}

func parse(b []byte, to column.Type) (column.Value, error) {
	s := column.View(b)
	switch to {
	case bigint, double, Number:
		return parseNumber(s, to)
	case numeric:
		if v, ok := parseDecimal(s); ok {
			return v, nil
		}
	case boolean:
		switch strings.ToLower(s) {
		case "t", "true", "y", "yes", "on", "1":
			return column.BoolValue(true), nil
		case "f", "false", "n", "no", "off", "0":
			return column.BoolValue(false), nil
		}
	case column.Sketch:
		return parseSketch(b)
	case interval:
		if span, ok := parseInterval(s); ok {
			return spanValue(span), nil
		}
	}
	return column.Value{}, errNotConvertible
}

func parseNumber(s string, to column.Type) (column.Value, error) {
	if looksNumeric(s) && to != double && !strings.ContainsAny(s, ".eE") {
		n, err := strconv.ParseInt(s, 10, 64)
		if err == nil {
			return column.IntValue(n), nil
		} else if to == bigint && errors.Is(err, strconv.ErrRange) {
			return column.Value{}, outOfRange(to)
		}
	}
	if to != bigint && looksNumeric(s) || to == double && namesNonFinite(s) {
		if f, err := strconv.ParseFloat(s, 64); err == nil {
			return column.FloatValue(f), nil
		}
	}
	return column.Value{}, errNotConvertible
}

func parseTime(b []byte, to column.Type, zone *time.Location) (column.Value, error) {
	var parser moment.Parser
	c, ok := parser.Civil(b)
	if at := bytes.LastIndexByte(b, ' '); !ok && at > 0 && bytes.IndexByte(b[at:], '/') > 0 { // it may end in a zone's name
		if c, ok = parser.Civil(b[:at]); ok {
			var err error
			zone, err = moment.Zone(string(b[at+1:]))
			ok = err == nil
		}
	}
	switch {
	case string(b) == "epoch":
		return column.Value{Type: to}, nil
	case !ok:
		return column.Value{}, errNotConvertible
	case to == date:
		return column.Value{Type: to, Word: column.FloorDiv(c.Seconds, 86400)}, nil
	case to == instant && zone != nil && !c.HasOffset:
		c.Seconds = moment.InZone(time.Unix(c.Seconds, 0), zone).Unix()
	case to == instant:
		c.Seconds -= c.Offset
	}
	nanos, ok := moment.Nanos(time.Unix(c.Seconds, c.Nanos))
	return column.Value{Type: to, Word: nanos}, timeRange(ok)
}

// Bound reads a time to compare with. One beyond the range of times gives the end of that range.
func Bound(literal []byte, zone *time.Location) (column.Value, error) {
	v, err := ConvertIn(textOf(literal), instant, zone)
	c, readable := new(moment.Parser).Civil(literal)
	switch {
	case err == nil:
		return v, nil
	case string(literal) == "infinity" || readable && c.Seconds > 0:
		return column.Value{Type: instant, Word: math.MaxInt64}, nil
	case string(literal) == "-infinity" || readable:
		return column.Value{Type: instant, Word: math.MinInt64}, nil
	}
	return v, err
}

func timeRange(ok bool) error {
	if ok {
		return nil
	}
	return fault.Invalid.New("out_of_range", "timestamp out of range: times lie between the years 1678 and 2262")
}

// parseInet reads an address, with or without the length of a prefix.
func parseInet(s string, scratch []byte) (column.Value, error) {
	if strings.Contains(s, "/") {
		if p, err := netip.ParsePrefix(s); err == nil {
			return column.InetValue(p, scratch), nil
		}
	} else if address, err := netip.ParseAddr(s); err == nil && address.Zone() == "" {
		return column.InetValue(netip.PrefixFrom(address, address.BitLen()), scratch), nil
	}
	return column.Value{}, errNotConvertible
}

package syslogevents

import (
	"bytes"
	"slices"

	"github.com/varve-db/varve/internal/intake/lines"
	"github.com/varve-db/varve/internal/intake/logtime"
	"github.com/varve-db/varve/internal/intake/plainlog"
)

const (
	noPriority, maxPriority = -1, 191
	// longestTag is above what either RFC allows, since programs put their whole path there.
	longestTag = 128
)

// A header is what comes before the text of a message. What it lacks is empty.
type header struct {
	sound                 bool // whether it has a priority or a time
	structured            bool // whether it is that of RFC 5424, so that structured data comes next
	priority              int
	stamp                 logtime.Stamp
	badTime               []byte
	host, app, pid, msgid []byte
	size                  int
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func word(text []byte) (word, rest []byte) {
	word, rest, _ = bytes.Cut(text, []byte(" "))
	return word, rest
}

func (h *header) read(line []byte) bool {
	*h = header{priority: noPriority}
	rest := h.readPriority(line)
	if after, ok := h.meraki(rest); ok {
		rest = after
	} else if after, ok := h.rfc5424(rest); ok {
		rest, h.structured = after, true
	} else {
		*h = header{priority: h.priority}
		rest = h.rfc3164(rest)
	}
	h.size, h.sound = len(line)-len(rest), h.priority != noPriority || h.stamp.Form != logtime.None
	return h.sound
}

func (h *header) readPriority(line []byte) []byte {
	if len(line) < 3 || line[0] != '<' {
		return line
	}
	priority, at := 0, 1
	for ; at < min(len(line)-1, 4) && isDigit(line[at]); at++ {
		priority = priority*10 + int(line[at]-'0')
	}
	if at == 1 || line[at] != '>' || priority > maxPriority {
		return line
	}
	h.priority = priority
	return line[at+1:]
}

// time reads only spellings that need no option to settle them, since a listener cannot ask.
func (h *header) time(text []byte) (rest []byte, ok bool) {
	rest, ok = h.stamp.Scan(text)
	if form := h.stamp.Form; !ok || h.stamp.Weak || form != logtime.YearFirst && form != logtime.Named && form != logtime.NoYear {
		h.stamp.Form = logtime.None
		return text, false
	}
	return rest, true
}

// meraki reads 1 SECONDS.FRACTION HOST APP, which only begins like RFC 5424.
func (h *header) meraki(text []byte) (rest []byte, ok bool) {
	var stamp logtime.Stamp
	if !bytes.HasPrefix(text, []byte("1 1")) || h.priority == noPriority { // the seconds start with 1, so a date is not scanned twice
		return nil, false
	} else if rest, ok = stamp.Scan(text[len("1 "):]); !ok || stamp.Form != logtime.Epoch || stamp.Weak || !bytes.HasPrefix(rest, []byte(" ")) {
		return nil, false
	}
	h.stamp = stamp
	h.host, rest = word(rest[1:])
	h.app, rest = word(rest)
	return rest, true
}

// cisco reads up to the end of the time, before which may be a count, a host, and a mark on a clock that is not set.
func (h *header) cisco(text []byte) (rest []byte, timed bool) {
	const marks = "0123456789: *."
	if rest, timed = h.time(bytes.TrimLeft(text, marks)); timed {
		return rest, true
	}
	count, after, _ := bytes.Cut(text, []byte(": "))
	host, after, _ := bytes.Cut(after, []byte(": "))
	if len(bytes.TrimLeft(count, "0123456789")) > 0 || bytes.IndexByte(host, ' ') >= 0 {
		return text, false
	} else if rest, timed = h.time(bytes.TrimLeft(after, marks)); timed {
		h.host = host
	}
	return rest, timed
}

// rfc5424 reads 1 TIME HOST APP PROCID MSGID, in which - is a part that is absent.
func (h *header) rfc5424(text []byte) (rest []byte, ok bool) {
	if rest, ok = bytes.CutPrefix(text, []byte("1 ")); !ok {
		return nil, false
	}
	var time []byte
	for _, part := range [...]*[]byte{&time, &h.host, &h.app, &h.pid, &h.msgid} {
		if *part, rest = word(rest); len(*part) == 0 {
			return nil, false
		} else if string(*part) == "-" {
			*part = nil
		}
	}
	if after, _ := h.time(time); len(after) > 0 {
		h.stamp.Form, h.badTime = logtime.None, time
	}
	return rest, h.badTime == nil || isDigit(time[0]) && len(time) >= len("2006-01-02")
}

// rfc3164 reads TIME HOST TAG[PID]:, of which senders leave out any part. With no time, there is no telling a host from a first word.
func (h *header) rfc3164(text []byte) []byte {
	rest, timed := h.time(bytes.TrimPrefix(text, []byte(" ")))
	if !timed && h.priority != noPriority {
		rest, timed = h.cisco(text)
	}
	if !timed {
		return h.tag(text)
	}
	rest = h.stamp.TakeYear(rest)
	if zoned := h.stamp; len(rest) > 0 {
		if after := zoned.TakeZone(rest); bytes.HasPrefix(after, []byte(":")) { // without the colon it is a host
			h.stamp, rest = zoned, after[1:]
		}
	}
	rest = bytes.TrimLeft(bytes.TrimPrefix(rest, []byte(":")), " ")
	if host, after := word(rest); h.host == nil && !bytes.HasSuffix(host, []byte(":")) && bytes.IndexByte(host, '[') < 0 && bytes.IndexByte(host, '=') < 0 {
		h.host, rest = host, bytes.TrimPrefix(after, []byte(": "))
	}
	return h.tag(rest)
}

// tag reads app: or app[pid], if the text starts with one. Only before [pid]: may the name have spaces.
func (h *header) tag(text []byte) []byte {
	spaces := 0
	for at, c := range text[:min(len(text), longestTag)] {
		switch rest := text[at+1:]; {
		case at == 0 && (c == ' ' || c == '[' || c == ':' || c == '{'), c == '=', c == '"', spaces > 2:
			return text
		case c == ' ':
			spaces++
		case c == ':' && (len(rest) == 0 || rest[0] == ' '):
			if spaces > 0 {
				return text
			}
			h.app = text[:at]
			return bytes.TrimPrefix(rest, []byte(" "))
		case c == '[':
			pid, rest, closed := bytes.Cut(rest, []byte("]"))
			rest, colon := bytes.CutPrefix(rest, []byte(":"))
			if number := len(bytes.TrimLeft(pid, "0123456789")) == 0; !closed || !number && (!colon || bytes.IndexByte(pid, ' ') >= 0) || spaces > 0 && (!number || !colon) {
				return text
			}
			h.app, h.pid = text[:at], pid
			return bytes.TrimPrefix(rest, []byte(" "))
		}
	}
	return text
}

// Detect reports whether a text is a file of syslog.
//
// "Starting server: port 80" in a program's own log has the shape of a host and a tag. So without a priority, some line must show
// more: a process id, a host that is no word, or one that another line has too. A lone line may show it by syslog's own kind of time.
func Detect(text []byte) bool {
	var h header
	var hosts [][]byte
	proven, levelled := false, false
	fit, of := lines.Count(text, func(line []byte) bool {
		switch {
		case !h.read(line):
			return false
		case h.priority != noPriority || h.structured:
			proven = true
			return true
		case plainlog.IsLevel(h.host):
			levelled = true
			return false
		case h.host == nil || h.app == nil || plainlog.IsLevel(h.app) || string(h.host) == "-" || string(h.host) == "|" || !h.hasSyslogTime(line):
			return false
		}
		proven = proven || h.pid != nil || bytes.ContainsAny(h.host, "0123456789.-_")
		hosts = append(hosts, h.host)
		return true
	})
	if !proven && !levelled {
		slices.SortFunc(hosts, bytes.Compare)
		proven = 2*len(slices.CompactFunc(hosts, bytes.Equal)) <= fit || of == 1 && h.stamp.Form == logtime.NoYear
	}
	return proven && fit > 0 && 2*fit >= of
}

// hasSyslogTime allows for RFC 3339, which is everyone's, only as rsyslog and journalctl write it: with a T and a numeric zone.
func (h *header) hasSyslogTime(line []byte) bool {
	time, _ := word(line)
	return h.stamp.Form == logtime.NoYear || h.stamp.Form == logtime.Named && !isDigit(line[0]) ||
		len(time) > len("2006-01-02T15:04:05") && h.stamp.HasOffset && (time[len(time)-1] != 'Z' || h.pid != nil)
}

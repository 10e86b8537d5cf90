package plainlog

import (
	"bytes"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/lines"
)

// The error logs of web servers go on after the level with fields of their own. Each function here adds those, and returns the message.

func (r *Reader) fill(name string, value column.Value) { r.b.Fill(r.b.Named(name), value) }

// apache reads [pid 7:tid 8] [client 10.0.0.1:5000].
func (r *Reader) apache(h *head, message []byte) []byte {
	r.fill("module", text(h.module))
	if rest, found := bytes.CutPrefix(message, []byte("[pid ")); found {
		ids, rest, closed := bytes.Cut(rest, []byte("] "))
		if pid, tid, _ := bytes.Cut(ids, []byte(":tid ")); closed && isNumber(pid) && h.pid == nil {
			r.b.Fill(r.pid, event.Cell(pid))
			r.fill("tid", event.Cell(tid))
			message = rest
		}
	}
	// The system's error and the place in the source may come before the client.
	before, rest, found := bytes.Cut(message[:min(len(message), longestWord)], []byte("[client "))
	client, _, closed := bytes.Cut(rest, []byte("] "))
	if !found || !closed || len(before) > 0 && h.module == nil {
		return message
	}
	if len(before) == 0 {
		message = message[len("[client ] ")+len(client):]
	}
	// Only versions that name the process add the port.
	if colon := bytes.LastIndexByte(client, ':'); colon > 0 && r.b.Has(r.pid) && isNumber(client[colon+1:]) {
		r.fill("client_port", event.Cell(client[colon+1:]))
		client = client[:colon]
	}
	r.fill("client", text(client))
	return message
}

// nginxFields are what nginx appends to a message, and their names in an access log.
var nginxFields = [...][2]string{
	{"client", "client"}, {"server", "server"}, {"request", "request"}, {"subrequest", "subrequest"},
	{"upstream", "upstream"}, {"host", "vhost"}, {"referrer", "referer"},
}

// nginx reads 7#8: *9 before the text. The request that it describes after the text also stays in the message.
func (r *Reader) nginx(message []byte) []byte {
	if len(message) == 0 || !isDigit(message[0]) || r.b.Has(r.pid) {
		return message
	}
	ids, rest, _ := bytes.Cut(message, []byte(": "))
	pid, tid, _ := bytes.Cut(ids, []byte("#"))
	if !isNumber(pid) || !isNumber(tid) {
		return message
	}
	r.b.Fill(r.pid, event.Cell(pid))
	r.fill("tid", event.Cell(tid))
	if word, after, _ := bytes.Cut(rest, []byte(" ")); len(word) > 1 && word[0] == '*' && isNumber(word[1:]) {
		r.fill("connection", event.Cell(word[1:]))
		rest = after
	}
	at := bytes.Index(rest, []byte(", client: "))
	for tail := rest[max(at, 0):]; at >= 0 && bytes.HasPrefix(tail, []byte(", ")); {
		name, value, _ := bytes.Cut(tail[2:], []byte(": "))
		i := slices.IndexFunc(nginxFields[:], func(f [2]string) bool { return f[0] == string(name) })
		if i < 0 {
			break
		} else if bytes.HasPrefix(value, []byte(`"`)) {
			value, tail, _ = lines.Quoted(value)
		} else if end := bytes.IndexAny(value, ",\n"); end >= 0 {
			value, tail = value[:end], value[end:]
		} else {
			tail = nil
		}
		r.fill(nginxFields[i][1], text(value))
	}
	return rest
}

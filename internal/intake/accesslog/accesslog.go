// Package accesslog reads the access logs of Apache and nginx, and of the many servers that copy them:
//
//	[vhost[:port]] client ident user [time] "request" status bytes ["referer" "user agent"] [more...]
package accesslog

import (
	"bytes"
	"net/netip"
	"strconv"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/lines"
	"github.com/varve-db/varve/internal/intake/logtime"
	"github.com/varve-db/varve/internal/intake/plainlog"
)

// maxExtras is how many values after the user agent get fields. The message has them all.
const maxExtras = 64

const cutShort = "the line is cut short"

// An opening is a line up to its request.
type opening struct {
	vhost, client, proxies, ident, user []byte
	stamp                               logtime.Stamp
}

func word(text []byte) (word, rest []byte) {
	word, rest, _ = bytes.Cut(text, []byte(" "))
	return word, bytes.TrimLeft(rest, " ")
}

// isClient reports whether a word is an address, or a list of them.
func isClient(word []byte) bool {
	first, _, _ := bytes.Cut(word, []byte(","))
	_, err := netip.ParseAddr(string(first))
	return err == nil
}

// read returns what follows the time.
func (o *opening) read(line []byte) (rest []byte, ok bool) {
	who, rest, found := bytes.Cut(line, []byte(" ["))
	if !found {
		return nil, false
	}
	if rest, ok = o.stamp.Scan(rest); !ok || o.stamp.Weak || !bytes.HasPrefix(rest, []byte("]")) {
		return nil, false
	}
	o.vhost, o.proxies = nil, nil
	o.client, who = word(who)
	// A fourth word is a virtual host in front, unless the name of the user has a space.
	if second, after := word(who); bytes.IndexByte(after, ' ') > 0 && !bytes.HasSuffix(o.client, []byte(",")) && string(second) != "-" {
		o.vhost, o.client, who = o.client, second, after
	}
	if bytes.HasSuffix(o.client, []byte(",")) { // X-Forwarded-For in the place of the client
		list, last := who, o.client
		for bytes.HasSuffix(last, []byte(",")) {
			last, who = word(who)
		}
		o.client, o.proxies = o.client[:len(o.client)-1], bytes.TrimSpace(list[:len(list)-len(who)])
	}
	o.ident, o.user = word(who)
	// Other logs put a line of an access log after a head of their own.
	sound := len(o.client) > 0 && len(o.user) > 0 && (string(o.ident) == "-" || isClient(o.client)) && (o.vhost == nil || isClient(o.client) || bytes.IndexByte(o.user, ' ') < 0)
	return bytes.TrimLeft(rest[1:], " "), sound
}

// Detect reports whether a text is an access log.
func Detect(text []byte) bool {
	var o opening
	return lines.Most(text, func(line []byte) bool {
		rest, ok := o.read(line)
		return ok && bytes.HasPrefix(rest, []byte(`"`))
	})
}

type parser struct {
	*plainlog.Reader
	b       *event.Builder
	scratch []byte

	vhost, port, client, proxies, ident, user, request, method, path, query, protocol *event.Field
	status, size, referer, agent, forwarded                                           *event.Field
	extras                                                                            []*event.Field
}

// Parse reads UTF-8 text. A line that is cut short keeps the fields that it has.
func Parse(text []byte, b *event.Builder) error {
	p := &parser{
		Reader: plainlog.NewReader(b), b: b, vhost: b.Named("vhost"), port: b.Named("port"), client: b.Named("client"), proxies: b.Named("proxies"),
		ident: b.Named("ident"), user: b.Named("remote_user"), request: b.Named("request"), method: b.Named("method"), path: b.Named("path"),
		query: b.Named("query"), protocol: b.Named("protocol"), status: b.Named("status"), size: b.Named("bytes"),
		referer: b.Named("referer"), agent: b.Named("user_agent"), forwarded: b.Named("forwarded_for"),
	}
	for start, line := range lines.All(text) {
		if err := p.line(line, start); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) line(line []byte, start int) error {
	var o opening
	rest, ok := o.read(line)
	if !ok {
		return p.Stray(line, start, "it is not a line of an access log")
	} else if err := p.Time.Set(&o.stamp, start); err != nil {
		return err
	}
	if colon := bytes.LastIndexByte(o.vhost, ':'); colon > 0 && event.Cell(o.vhost[colon+1:]).Type == column.Int {
		p.b.Add(p.port, event.Cell(o.vhost[colon+1:]))
		o.vhost = o.vhost[:colon]
	}
	p.text(p.vhost, o.vhost)
	p.text(p.client, o.client)
	p.text(p.proxies, o.proxies)
	p.text(p.ident, o.ident)
	if string(o.user) != `""` {
		p.text(p.user, o.user)
	}
	p.b.AddBytes(p.Message, column.Text, line)
	if problem := p.fromRequest(rest); problem != "" {
		return p.b.EndMalformed(start, start+len(line), problem)
	}
	return p.b.End(start, start+len(line))
}

func isAbsent(value []byte) bool { return len(value) == 0 || len(value) == 1 && value[0] == '-' }

func (p *parser) text(f *event.Field, value []byte) {
	if !isAbsent(value) {
		p.b.AddBytes(f, column.Text, lines.Unescape(value, &p.scratch))
	}
}

// quoted reads a quoted value. Not every server escapes the quotes in one, so only a quote before a space or the end closes it.
func quoted(text []byte) (value, rest []byte, closed bool) {
	for rest = text; ; rest = text[len(text)-len(rest)-1:] {
		if _, rest, closed = lines.Quoted(rest); !closed {
			return text[1:], nil, false
		} else if len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t' {
			return text[1 : len(text)-len(rest)-1], bytes.TrimLeft(rest, " \t"), true
		}
	}
}

func isQuoted(text []byte) bool { return len(text) > 0 && text[0] == '"' }

// fromRequest adds the rest of a line, and returns what is wrong with it, if anything.
func (p *parser) fromRequest(text []byte) (problem string) {
	if len(text) == 0 {
		return cutShort
	} else if !isQuoted(text) {
		return "expected a quoted request after the time"
	}
	request, text, _ := quoted(text)
	p.addRequest(request)
	for _, f := range [...]*event.Field{p.status, p.size} {
		var number []byte
		if number, text = word(text); len(number) == 0 {
			return cutShort
		} else if value := event.Cell(number); value.Type == column.Int {
			p.b.Add(f, value)
		} else if !isAbsent(number) && string(number) != "000" { // which nginx writes if it sent no reply
			return "expected a number for " + f.Name
		}
	}
	for _, f := range [...]*event.Field{p.referer, p.agent} {
		if !isQuoted(text) {
			break
		}
		value, rest, closed := quoted(text)
		if p.text(f, value); !closed {
			return cutShort
		}
		text = rest
	}
	return p.addExtras(text)
}

// addRequest keeps whole what is not a request of HTTP, such as the start of a TLS handshake.
func (p *parser) addRequest(request []byte) {
	method, target := word(request)
	if len(target) == 0 || len(bytes.TrimLeft(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_")) > 0 {
		p.text(p.request, request)
		return
	}
	if space := bytes.LastIndexByte(target, ' '); space >= 0 && bytes.HasPrefix(target[space+1:], []byte("HTTP/")) {
		p.text(p.protocol, target[space+1:])
		target = target[:space]
	}
	path, query, _ := bytes.Cut(target, []byte("?"))
	p.text(p.method, method)
	p.text(p.path, path)
	p.text(p.query, query)
}

// addExtras adds name=value under its name, and any other value under its position.
func (p *parser) addExtras(text []byte) (problem string) {
	if len(text) == 0 {
		return ""
	}
	p.b.BeginExtracting()
	defer p.b.EndExtracting()
	for i := 0; len(text) > 0 && i < maxExtras && problem == ""; i++ {
		if i == len(p.extras) {
			p.extras = append(p.extras, p.b.Named("extra"+strconv.Itoa(i+1)))
		}
		f := p.extras[i]
		value, rest := word(text)
		if name, _, found := bytes.Cut(value, []byte("=")); found && isName(name) && p.b.CheckName(name, 0) == nil {
			f, text, value = p.b.Field(name), text[len(name)+1:], value[len(name)+1:]
		}
		if isQuoted(text) {
			var closed bool
			if value, rest, closed = quoted(text); !closed {
				problem = cutShort
			} else if f == p.extras[0] && !isAbsent(value) && isClient(value) { // as in the configuration that nginx ships
				f = p.forwarded
			}
		}
		if text = rest; !isAbsent(value) {
			p.b.Add(f, event.Cell(lines.Unescape(value, &p.scratch)))
		}
	}
	return problem
}

func isName(name []byte) bool {
	for _, c := range name {
		if c|0x20-'a' >= 26 && c-'0' > 9 && c != '_' && c != '-' && c != '.' {
			return false
		}
	}
	return len(name) > 0
}

package syslog

import (
	"bytes"
	"context"
	"regexp"
	"slices"

	"github.com/varve-db/varve/internal/access"
)

// inData is a token as an element of RFC 5424's structured data. Most senders insist on a number in the element's name.
var inData = regexp.MustCompile(`\[varve(?:@[0-9.]+)? token="([^"]*)"\]`)

// cutToken takes the token out of a message, so that it is never stored. It comes before the message, with a space, or in its structured data.
func cutToken(text []byte) (secret string, rest []byte) {
	if !bytes.Contains(text, []byte(access.SecretPrefix)) {
		return "", text
	} else if first, rest, _ := bytes.Cut(text, []byte(" ")); isSecret(first) {
		return string(first), rest
	}
	// The data follows six fields. What looks like a token after it is only part of some message.
	const fieldsBefore = 6
	fields := bytes.SplitN(text, []byte(" "), fieldsBefore+1)
	if len(fields) <= fieldsBefore || !bytes.HasSuffix(fields[0], []byte(">1")) {
		return "", text
	}
	start := len(text) - len(fields[fieldsBefore])
	end := start + dataSize(text[start:])
	at := inData.FindSubmatchIndex(text[start:end])
	if at == nil {
		return "", text
	}
	secret, from, to := string(text[start+at[2]:start+at[3]]), start+at[0], start+at[1]
	if from == start && to == end {
		return secret, slices.Concat(text[:from], []byte("-"), text[to:])
	}
	return secret, slices.Concat(text[:from], text[to:])
}

func isSecret(word []byte) bool {
	_, ok := access.IDOf(string(word[:min(len(word), access.SecretSize+1)]))
	return ok
}

// dataSize returns the length of the elements in brackets that text starts with.
func dataSize(text []byte) (size int) {
	for quoted, i := false, 0; i < len(text) && (i > size || text[i] == '['); i++ {
		switch {
		case quoted && text[i] == '\\':
			i++
		case text[i] == '"':
			quoted = !quoted
		case !quoted && text[i] == ']':
			size = i + 1
		}
	}
	return size
}

// tenantOf returns whose a message is, and the message less its token. A stream can wait for news of a token; datagrams would be lost meanwhile.
func (s *Server) tenantOf(ctx context.Context, text []byte, mayWait bool) (tenant string, rest []byte, err error) {
	secret, rest := cutToken(text)
	if secret == "" && s.settings.SyslogTenant != "" {
		return s.settings.SyslogTenant, rest, nil
	}
	grant, err := s.access.Known(secret)
	if err != nil && mayWait {
		grant, err = s.access.Authenticate(ctx, secret)
	}
	if err != nil {
		return "", nil, err
	}
	return grant.Caller().Tenant, rest, grant.Caller().Need(access.Write, "syslog")
}

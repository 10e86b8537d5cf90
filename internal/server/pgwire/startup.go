package pgwire

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/statement"
)

const (
	// startupTime is how long a client has to say who it is.
	startupTime = 10 * time.Second
	// maxStartupSize is PostgreSQL's.
	maxStartupSize = 10_000

	// What a first message has in place of a version.
	cancelCode = 80877102
	sslCode    = 80877103
	gssCode    = 80877104
)

// startUp reads the messages that open a connection. There is no session afterwards if they only canceled a statement.
func (c *conn) startUp(ctx context.Context) error {
	defer time.AfterFunc(startupTime, func() { _ = c.socket.Close() }).Stop()
	for asked := map[uint32]bool{}; ; {
		if _, err := c.await(startupTime); err != nil {
			return err
		}
		var head [4]byte
		if _, err := io.ReadFull(c.in, head[:]); err != nil {
			return c.lost(err)
		}
		size := be.Uint32(head[:])
		if size < 8 || size > maxStartupSize {
			return violation("this port speaks PostgreSQL's protocol, and what it was sent is not a startup message")
		}
		body := make([]byte, size-4)
		if _, err := io.ReadFull(c.in, body); err != nil {
			return c.lost(err)
		}
		switch code := be.Uint32(body); {
		case code == cancelCode:
			if request := new(pgproto3.CancelRequest); request.Decode(body) == nil {
				c.cancel(request)
			}
			return nil
		case code == sslCode && !asked[code]:
			asked[code] = true
			if err := c.secure(ctx); err != nil {
				return err
			}
		case code == gssCode && !asked[code]:
			asked[code], c.out = true, append(c.out, 'N')
			if err := c.flush(startupTime); err != nil {
				return err
			}
		case code>>16 != 3:
			return fault.Invalid.New("unsupported", "version %d.%d of the protocol is not supported; use 3.0 or 3.2", code>>16, code&0xffff)
		default:
			return c.open(ctx, code, body[4:])
		}
	}
}

func (c *conn) open(ctx context.Context, version uint32, body []byte) error {
	list, ended := bytes.CutSuffix(body, []byte{0, 0})
	words := strings.Split(string(list), "\x00")
	if !ended || len(words)%2 != 0 || !utf8.Valid(list) {
		return violation("the startup message must have names and values in UTF-8, among them the user's name")
	}
	given := map[string]string{}
	var extensions []string
	for pair := range slices.Chunk(words, 2) {
		if strings.HasPrefix(pair[0], "_pq_.") {
			extensions = append(extensions, pair[0])
		} else {
			given[pair[0]] = pair[1]
		}
	}
	agreed, secretSize := uint32(pgproto3.ProtocolVersion30), 4
	if version >= pgproto3.ProtocolVersion32 {
		agreed, secretSize = pgproto3.ProtocolVersion32, 32
	}
	if agreed != version || len(extensions) > 0 {
		// In spite of its name, PostgreSQL puts the whole version in this field, and libpq expects that.
		c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: agreed, UnrecognizedOptions: extensions})
	}
	database := cmp.Or(given["database"], given["user"])
	if err := c.authenticate(ctx, database); err != nil {
		return err
	}
	c.secret = make([]byte, secretSize)
	_, _ = rand.Read(c.secret) // it never fails
	c.session = c.runner.Open(statement.Client{
		Tenant: c.grant.Caller().Tenant, Caller: c.grant.Caller(), Protocol: "postgresql", Address: c.socket.RemoteAddr().String(),
		Database: database, User: given["user"],
	})
	if err := c.admit(c); err != nil {
		return err
	} else if err := c.configure(given); err != nil {
		return err
	}
	c.send(new(pgproto3.AuthenticationOk))
	c.report()
	c.send(&pgproto3.BackendKeyData{ProcessID: uint32(c.session.ID), SecretKey: c.secret})
	c.send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
	return c.flush(startupTime)
}

// configure applies the settings of a startup message: first those in its options, and then the others.
func (c *conn) configure(given map[string]string) error {
	for words := splitOptions(given["options"]); len(words) > 0; words = words[1:] {
		word := words[0]
		if word == "-c" && len(words) > 1 {
			words = words[1:]
			word += words[0]
		}
		name, value, ok := strings.Cut(word, "=")
		if !ok || !strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--") {
			return fault.Invalid.New("invalid_setting", "the option %s is not of the form -c name=value", fault.Quote(word))
		}
		if err := c.session.Configure(strings.ReplaceAll(name[2:], "-", "_"), value); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch value := given[name]; name {
		case "user", "database", "options":
		case "replication":
			if !slices.Contains([]string{"false", "off", "no", "0"}, value) {
				return fault.Invalid.New("unsupported", "replication is not supported")
			}
		default:
			if err := c.session.Configure(name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// splitOptions splits at spaces. A backslash makes the next character stand for itself.
func splitOptions(options string) (words []string) {
	var word []byte
	for i := 0; i <= len(options); i++ {
		if i == len(options) || options[i] == ' ' || options[i] == '\t' || options[i] == '\n' {
			if len(word) > 0 {
				words, word = append(words, string(word)), nil
			}
			continue
		}
		if options[i] == '\\' && i+1 < len(options) {
			i++
		}
		word = append(word, options[i])
	}
	return words
}

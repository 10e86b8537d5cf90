package cli

import (
	"bufio"
	"context"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/render"
)

type tailCommand struct {
	Table    string `arg:"" help:"Table to follow. It need not exist yet."`
	Where    string `placeholder:"CONDITION" help:"Show only the events that meet this SQL condition."`
	Last     *int   `short:"n" placeholder:"N" help:"Show this many earlier events first (default: 10, or all with --since)."`
	Since    string `placeholder:"TIME" help:"Show the earlier events from this time, or from so long ago, such as 15m."`
	Excluded bool   `default:"true" negatable:"" help:"Also show the events that a rule, the quota or retention kept out."`
	Format   string `default:"" enum:",text,ndjson" placeholder:"FORM" help:"text or ndjson (default: text on a terminal, and otherwise ndjson)."`
	Tenant   string `placeholder:"NAME" help:"The tenant that is meant, which the server checks against the token."`
	remote   `embed:""`
}

func (c *tailCommand) Validate() error { return checkURL(c.URL) }

func (c *tailCommand) Run(ctx context.Context, streams Streams) error {
	options := url.Values{"excluded": {strconv.FormatBool(c.Excluded)}, "where": {c.Where}, "since": {c.Since}}
	if c.Last != nil {
		options.Set("last", strconv.Itoa(*c.Last))
	}
	server, transport, err := c.connect(c.Tenant)
	if err != nil {
		return err
	}
	defer transport.CloseIdleConnections()
	out := &tailPrinter{streams: streams, out: bufio.NewWriterSize(streams.Out, 64<<10), toTerminal: isTerminal(streams.Out)}
	out.asText = c.Format == "text" || c.Format == "" && out.toTerminal
	err = server.Tail(ctx, c.Table, options, out)
	if ctx.Err() != nil { // which is how a tail is meant to end
		return out.Idle()
	}
	streams.say("error: %v%s", err, caret(c.Where, fault.From(err).Position))
	return errReported
}

// A tailPrinter implements client.Follower.
type tailPrinter struct {
	streams            Streams
	out                *bufio.Writer
	asText, toTerminal bool
}

func (p *tailPrinter) Event(json []byte) (err error) {
	switch {
	case p.asText:
		_, err = p.out.WriteString(eventLine(json, time.Local))
	case p.toTerminal: // JSON leaves some control characters as they are
		_, err = p.out.WriteString(render.Escape(string(json)))
	default:
		_, err = p.out.Write(json)
	}
	if err != nil {
		return err
	}
	return p.out.WriteByte('\n')
}

func (p *tailPrinter) Warning(text string) {
	_ = p.Idle() // the next write reports it
	p.streams.say("warning: %s", strings.ReplaceAll(text, "\n", " "))
}

func (p *tailPrinter) Idle() error { return p.out.Flush() }

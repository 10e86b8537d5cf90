package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/mattn/go-runewidth"

	"github.com/varve-db/varve/internal/client"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/server/httpapi"
	"github.com/varve-db/varve/internal/sql"
)

type sqlCommand struct {
	Query          string       `arg:"" optional:"" help:"Statements to run. Without them, or with -, they are read from standard input, or by a shell on a terminal."`
	More           []string     `arg:"" optional:"" name:"file" help:"More files for --file, as a shell spreads a glob."`
	Format         string       `default:"table" enum:"table,expanded,csv,json,ndjson,parquet" help:"Form of the result: table, expanded, csv, json, ndjson or parquet."`
	EscapeFormulas bool         `default:"true" negatable:"" help:"In CSV, put an apostrophe before text that a spreadsheet would run as a formula."`
	Param          []string     `sep:"none" placeholder:"VALUE" help:"Value for $1; repeat it for $2 and so on."`
	AtVersion      string       `placeholder:"VERSION" help:"Read this earlier version, given by its number or its name."`
	History        string       `placeholder:"FILE" help:"Where the shell keeps what is typed, or off (default: ~/.varve_history)."`
	Target         target       `embed:""`
	Files          queriedFiles `embed:"" group:"Files"`

	untimed bool
}

func (c *sqlCommand) Validate(parsed *kong.Context) error {
	return cmp.Or(c.settleFiles(parsed), c.Target.settle(parsed))
}

func (c *sqlCommand) Run(ctx context.Context, streams Streams) error {
	if c.Format == "parquet" && isTerminal(streams.Out) {
		return errors.New("a terminal cannot show Parquet; send it to a file, as in > result.parquet")
	}
	text, piped := c.Query, c.Query == "" || c.Query == "-"
	interactive := piped && isTerminal(streams.In) && isTerminal(streams.Out)
	if piped && !interactive {
		all, err := io.ReadAll(interruptible(ctx, streams.In))
		if text = string(all); err != nil {
			return err
		}
	}
	work := func(server *client.Client, _ *node.Node) error {
		if interactive {
			return c.shell(ctx, server, streams)
		}
		return c.run(ctx, server, "", text, streams)
	}
	if len(c.Files.File) > 0 {
		return c.useFiles(ctx, streams, work)
	}
	statements, _ := sql.Outline(text)
	creates := slices.ContainsFunc(statements, func(tokens []string) bool { return strings.EqualFold(tokens[0], "create") })
	if err := checkFolder(c.Target.Data); err != nil && !creates {
		return err
	}
	return c.Target.use(ctx, streams, work)
}

// run runs some text, after statements that the user has not just typed.
func (c *sqlCommand) run(ctx context.Context, server *client.Client, settings, text string, streams Streams) error {
	req := httpapi.QueryRequest{SQL: settings + text, Version: httpapi.Version(c.AtVersion)}
	for _, param := range c.Param {
		req.Params = append(req.Params, column.AppendJSONString(nil, param))
	}
	report := func(err error) error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		streams.say("error: %v%s", err, caret(text, fault.From(err).Position-utf8.RuneCountInString(settings)))
		return errReported
	}
	if c.Format == "parquet" {
		warnings, err := server.QueryParquet(ctx, req, streams.Out)
		if err != nil {
			return report(err)
		}
		for _, warning := range warnings {
			streams.say("warning: %s", warning)
		}
		return nil
	}
	formats := map[string]render.Format{
		"table": new(render.Table), "expanded": new(render.Expanded), "csv": render.CSV{RawText: !c.EscapeFormulas},
		"json": new(render.JSON), "ndjson": new(render.NDJSON),
	}
	out := &printer{format: formats[c.Format], out: streams.Out, toTerminal: isTerminal(streams.Out)}
	summary, err := server.Query(ctx, req, out)
	if err != nil {
		if out.started {
			_ = out.print(out.format.Fail(out.buffer, err)) // the first error is the one to report
		}
		return report(err)
	}
	members, err := json.Marshal(summary)
	if err == nil {
		err = out.print(out.format.End(out.buffer, members))
	}
	for _, warning := range summary.Warnings {
		streams.say("warning: %s", warning)
	}
	if (c.Format == "table" || c.Format == "expanded") && !c.untimed && isTerminal(streams.Err) {
		streams.say("(%s %s, %.1f ms)", humanize.Comma(int64(out.rows)), english.PluralWord(out.rows, "row", ""), summary.Stats.ElapsedMS)
	}
	return err
}

// caret returns the line of text that holds a character, counted from 1, and under it a mark at that character.
func caret(text string, position int) string {
	const context = 60
	runes := []rune(strings.NewReplacer("\t", " ", "\r", " ").Replace(text))
	if position < 1 || position > len(runes)+1 {
		return ""
	}
	at := min(position-1, len([]rune(strings.TrimRight(string(runes), " \n"))))
	from, to := at, at
	for from > 0 && runes[from-1] != '\n' && at-from < context {
		from--
	}
	for to < len(runes) && runes[to] != '\n' && to-at < context {
		to++
	}
	before := render.Escape(fmt.Sprintf("line %d: %s", 1+strings.Count(string(runes[:at]), "\n"), string(runes[from:at])))
	return fmt.Sprintf("\n  %s%s\n  %s^", before, string(runes[at:to]), strings.Repeat(" ", runewidth.StringWidth(before)))
}

// A printer implements client.Receiver.
type printer struct {
	format     render.Format
	out        io.Writer
	toTerminal bool
	buffer     []byte
	started    bool
	rows       int
}

func (p *printer) Start(headings []column.Heading) error {
	p.buffer, p.started = p.format.Start(p.buffer, headings), true
	return nil
}

func (p *printer) Row(values []column.Value) error {
	p.rows++
	if p.buffer = p.format.Row(p.buffer, values); len(p.buffer) < 32<<10 {
		return nil
	}
	return p.print(p.buffer)
}

func (p *printer) print(text []byte) error {
	if p.buffer = text[:0]; p.toTerminal { // CSV and JSON leave some control characters as they are
		lines := strings.Split(string(text), "\n")
		for i, line := range lines {
			lines[i] = render.Escape(line)
		}
		text = []byte(strings.Join(lines, "\n"))
	}
	_, err := p.out.Write(text)
	return err
}

// interruptible returns a reader of r that fails once ctx has ended, even while r is waiting for input.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	out, in := io.Pipe()
	stop := context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(in, r)
		in.CloseWithError(err)
	}()
	return out
}

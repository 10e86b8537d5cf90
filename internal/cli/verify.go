package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/client"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/maintain"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/server/httpapi"
)

type verifyCommand struct {
	Tables   []string `arg:"" optional:"" name:"table" help:"Tables to check (default: all)."`
	SetAside bool     `help:"Set aside each fragment that is damaged or missing, so that queries answer without it, and warn."`
	Format   string   `default:"text" enum:"text,ndjson" help:"Form of the findings: text or ndjson."`
	Target   target   `embed:""`
}

func (c *verifyCommand) Validate(parsed *kong.Context) error { return c.Target.settle(parsed) }

func (c *verifyCommand) Run(ctx context.Context, streams Streams) error {
	if err := checkFolder(c.Target.Data); err != nil {
		return err
	}
	var req httpapi.QueryRequest
	for i, table := range c.Tables {
		req.SQL, req.Params = fmt.Sprintf("%s$%d, ", req.SQL, i+1), append(req.Params, json.RawMessage(column.AppendJSONString(nil, table)))
	}
	req.SQL = fmt.Sprintf("CALL varve.verify(%sset_aside => %t, progress => true)", req.SQL, c.SetAside)
	out := &findings{progress: progress{Streams: streams, started: time.Now()}}
	if c.Format == "ndjson" {
		out.format = new(render.NDJSON)
	}
	return c.Target.use(ctx, streams, func(server *client.Client, _ *node.Node) error {
		_, err := server.Query(ctx, req, out)
		if out.clear(); err == nil && out.faulty {
			streams.say("error: data is damaged, or could not be read")
			return errReported
		}
		return err
	})
}

// findings prints the rows of a verification as they come. It implements client.Receiver.
type findings struct {
	progress
	format   render.Format // nil for text
	headings []column.Heading
	faulty   bool
}

func (f *findings) Start(headings []column.Heading) error {
	if f.headings = headings; f.format != nil {
		f.format.Start(nil, headings)
	}
	return nil
}

func (f *findings) Row(values []column.Value) error {
	row := map[string]string{}
	for i, v := range values {
		row[f.headings[i].Name] = render.Escape(string(v.Bytes))
	}
	rows, _ := strconv.ParseInt(row["rows"], 10, 64)
	size, _ := strconv.ParseInt(row["bytes"], 10, 64)
	if f.clear(); row["kind"] == "progress" {
		f.show(fmt.Sprintf("verifying: %s, %s, now %s", row["detail"], budget.Size(size), row["table_name"]))
		return nil
	}
	f.faulty = f.faulty || maintain.Status(row["status"]).IsFault()
	if f.format != nil {
		_, err := f.Out.Write(f.format.Row(nil, values))
		return err
	}
	held := counted(rows, "row")
	line := fmt.Sprintf("%-10s %s", row["status"], row["kind"])
	switch row["kind"] {
	case "table":
		line += fmt.Sprintf(" %s: %s, %s", row["table_name"], held, budget.Size(size))
	case "fragment", "copy":
		line += fmt.Sprintf(" %s of %s: %s from %s to %s", row["name"], row["table_name"], held, row["min_time"], row["max_time"])
		if row["set_aside"] == "true" {
			line += " (set aside)"
		}
	case "rollup":
		line += " " + row["table_name"]
	case "file", "region":
		line += " " + row["name"]
	}
	indent := "\n" + strings.Repeat(" ", 11)
	if detail := row["detail"]; detail != "" && (row["kind"] == "table" || row["kind"] == "rollup" || row["kind"] == "region") {
		line += ", " + detail
	} else if detail != "" {
		line += indent + detail
	}
	if row["advice"] != "" {
		line += indent + "What to do: " + row["advice"]
	}
	_, err := fmt.Fprintln(f.Out, line)
	return err
}

// show keeps a line at the foot of a terminal. Anything else gets one now and then.
func (f *findings) show(line string) {
	const period = 10 * time.Second
	if isTerminal(f.Err) {
		_, _ = fmt.Fprintf(f.Err, "%.79s", line)
		f.shown = true
	} else if time.Since(f.started) >= period {
		f.started = time.Now()
		f.say("%s", line)
	}
}

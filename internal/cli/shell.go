package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reeflective/readline"
	"golang.org/x/term"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/client"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/sql"
)

const shellHelp = `End a statement with a semicolon. Tab completes, Up and Ctrl-R recall, Ctrl-C cancels, Ctrl-D leaves.
  \d          list the tables
  \d TABLE    list a table's fields
  \x          show rows expanded, a line for each value; or as a table again
  \timing     stop or start showing how long each statement took
  \q          leave`

// A shell runs what is typed at a terminal. Each entry is one request, so it repeats the settings made so far before each.
type shell struct {
	*sqlCommand
	server   *client.Client
	streams  Streams
	settings string
}

func (c *sqlCommand) shell(ctx context.Context, server *client.Client, streams Streams) error {
	s, editor := &shell{sqlCommand: c, server: server, streams: streams}, readline.NewShell()
	for name, value := range map[string]any{"cursor-position-probe": false, "completion-ignore-case": true, "enable-bracketed-paste": true} {
		if err := editor.Config.Set(name, value); err != nil {
			return err
		}
	}
	editor.Prompt.Primary(func() string { return "varve> " })
	editor.AcceptMultiline = func(line []rune) bool { return isWhole(string(line)) }
	editor.Completer = func(line []rune, cursor int) readline.Completions {
		return readline.CompleteValues(completions(ctx, server, string(line), string(line[:cursor]))...)
	}
	if home, err := os.UserHomeDir(); err == nil && c.History != "off" {
		history, _ := readline.NewHistoryFromFile(cmp.Or(c.History, filepath.Join(home, ".varve_history"))) // the first entry makes the file
		editor.History.Add("history", history)
	}
	// From here on an interrupt ends a statement, and not the process.
	signal.Ignore(os.Interrupt)
	streams.say(`End each statement with a semicolon. \? shows help.`)
	for {
		entry, err := readEntry(ctx, editor)
		switch entry = strings.TrimSpace(entry); {
		case errors.Is(err, readline.ErrInterrupt):
		case errors.Is(err, io.EOF) || entry == `\q`:
			return nil
		case err != nil:
			return err
		default:
			s.do(ctx, entry)
		}
	}
}

// readEntry gives up when ctx ends, and then leaves the terminal as it was.
func readEntry(ctx context.Context, editor *readline.Shell) (string, error) {
	before, err := term.GetState(int(os.Stdin.Fd()))
	if err != nil {
		return "", err
	}
	var entry string
	done := make(chan error, 1)
	go func() {
		var err error
		entry, err = editor.Readline()
		done <- err
	}()
	select {
	case err := <-done:
		return entry, err
	case <-ctx.Done():
		return "", errors.Join(ctx.Err(), term.Restore(int(os.Stdin.Fd()), before))
	}
}

// isWhole reports whether an entry can be run: it ends in a semicolon, and leaves no transaction or batch id waiting.
func isWhole(entry string) bool {
	statements, ended := sql.Outline(entry)
	inTransaction, waiting := false, false
	for _, tokens := range statements {
		switch strings.ToUpper(tokens[0]) {
		case "BEGIN", "START":
			inTransaction = true
		case "COMMIT", "END", "ROLLBACK", "ABORT":
			inTransaction = slices.ContainsFunc(tokens, func(t string) bool { return strings.EqualFold(t, "to") })
		}
		waiting = setsBatchID(tokens)
	}
	return strings.HasPrefix(strings.TrimSpace(entry), `\`) || ended && !inTransaction && !waiting
}

func setsBatchID(tokens []string) bool {
	return strings.EqualFold(tokens[0], "SET") && strings.Contains(strings.ToLower(strings.Join(tokens, "")), "varve.batch_id")
}

func (s *shell) do(ctx context.Context, entry string) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer signal.Ignore(os.Interrupt)
	defer stop()
	var err error
	if words := strings.Fields(strings.TrimSuffix(entry, ";")); strings.HasPrefix(entry, `\`) {
		err = s.command(ctx, words[0], strings.Join(words[1:], " "))
	} else if statements, _ := sql.Outline(entry); statements == nil || len(statements) > 0 {
		if err = s.run(ctx, s.server, s.settings, entry, s.streams); err == nil {
			s.remember(statements)
		}
	}
	if ctx.Err() != nil {
		s.streams.say("canceled")
	} else if err != nil && !errors.Is(err, errReported) {
		s.streams.say("error: %v", err)
	}
}

func (s *shell) remember(statements [][]string) {
	for _, tokens := range statements {
		verb, rest := strings.ToUpper(tokens[0]), strings.ToUpper(strings.Join(tokens[1:], " "))
		if verb == "RESET" || verb == "SET" && !setsBatchID(tokens) && !strings.HasPrefix(rest, "LOCAL ") && !strings.HasPrefix(rest, "TRANSACTION ") {
			s.settings += strings.Join(tokens, " ") + ";"
		}
	}
}

func (s *shell) command(ctx context.Context, name, argument string) error {
	switch {
	case name == `\x`:
		s.Format = map[bool]string{true: "table", false: "expanded"}[s.Format == "expanded"]
		s.streams.say("The format is %s.", s.Format)
	case name == `\timing`:
		s.untimed = argument == "off" || argument != "on" && !s.untimed
		s.streams.say("Timing is %s.", map[bool]string{true: "off", false: "on"}[s.untimed])
	case (name == `\d` || name == `\dt`) && argument == "":
		tables, err := s.server.Tables(ctx)
		var rows [][]column.Value
		for _, t := range tables {
			rows = append(rows, []column.Value{column.TextValue(t.Name), column.IntValue(t.Rows), column.TextValue(budget.Size(t.Bytes).String())})
		}
		return s.show(err, rows, column.Heading{Name: "table"}, column.Heading{Name: "rows", Type: column.Int}, column.Heading{Name: "size"})
	case name == `\d`:
		table, err := s.server.Table(ctx, strings.Trim(argument, `"`))
		var rows [][]column.Value
		for _, f := range table.Fields {
			rows = append(rows, []column.Value{column.TextValue(f.Name), column.TextValue(f.Type)})
		}
		return s.show(err, rows, column.Heading{Name: "field"}, column.Heading{Name: "type"})
	default:
		s.streams.say("%s", shellHelp)
	}
	return nil
}

// show prints a table, unless getting its rows failed.
func (s *shell) show(err error, rows [][]column.Value, headings ...column.Heading) error {
	if err != nil {
		return err
	}
	var table render.Table
	text := table.Start(nil, headings)
	for _, row := range rows {
		text = table.Row(text, row)
	}
	_, err = s.streams.Out.Write(table.End(text, nil))
	return err
}

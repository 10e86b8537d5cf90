// Package cli is the commands.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"golang.org/x/term"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/render"
)

// Exit statuses.
const (
	success    = 0
	failure    = 1
	wrongUsage = 2
)

type commands struct {
	Config string `placeholder:"FILE" help:"TOML file with a key for any flag."`

	Serve   serveCommand   `cmd:"" help:"Run a server."`
	Load    loadCommand    `cmd:"" help:"Load files of JSON, CSV, Parquet or logs into a table."`
	SQL     sqlCommand     `cmd:"" name:"sql" help:"Run SQL."`
	Tail    tailCommand    `cmd:"" help:"Show a table's events as they come."`
	Tenant  tenantCommand  `cmd:"" help:"Create, list, change and delete tenants."`
	Token   tokenCommand   `cmd:"" help:"Create, list, change and revoke tokens."`
	Verify  verifyCommand  `cmd:"" help:"Check every stored byte, and name what is damaged."`
	Backup  backupCommand  `cmd:"" help:"Add a backup to a folder or to S3, or list those there."`
	Restore restoreCommand `cmd:"" help:"Bring a backup into a new data folder or a cluster, or restore a lost catalog."`
	Region  regionCommand  `cmd:"" help:"List, drain or remove a cluster's regions."`
	Inspect inspectCommand `cmd:"" help:"Show a fragment's columns, encodings and sizes."`
	Version versionCommand `cmd:"" help:"Print the version."`

	Completion completionCommand `cmd:"" help:"Print a script that completes commands and flags in a shell."`

	file configFile
}

// BeforeResolve is the parser's hook. An error from a resolver would be blamed on whichever flag it was asked about.
func (c *commands) BeforeResolve(parsed *kong.Context) error { return c.file.read(parsed) }

// Streams are a process's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// say tells the user something on standard error. Its lines may hold text from anywhere, so they are escaped.
func (s Streams) say(format string, args ...any) {
	for line := range strings.SplitSeq(access.Mask(fmt.Sprintf(format, args...)), "\n") {
		_, _ = fmt.Fprintln(s.Err, render.Escape(line)) // there is nowhere else to report to
	}
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// hideSettings leaves a node's settings to the help of serve. Other commands take them only for --data.
func hideSettings(parser *kong.Kong) error {
	for _, command := range parser.Model.Children {
		for _, flag := range command.Flags {
			flag.Hidden = flag.Group != nil && (flag.Group.Key == "Node" || flag.Group.Key == "Limits") && command.Name != "serve"
		}
	}
	return nil
}

// exited is how the parser, after printing help, gets back to Main.
type exited int

// Main runs the command that args name, and returns the exit status.
func Main(ctx context.Context, args []string, streams Streams) (status int) {
	defer func() {
		if cause := recover(); cause != nil {
			code, ok := cause.(exited)
			if !ok {
				panic(cause)
			}
			status = int(code)
		}
	}()
	root := new(commands)
	parser := kong.Must(root, kong.Name("varve"),
		kong.Description("Varve stores logs, traces, metrics and business facts, and answers SQL about them."),
		kong.Writers(streams.Out, streams.Err), kong.Exit(func(code int) { panic(exited(code)) }),
		kong.DefaultEnvars("VARVE"), kong.Resolvers(&root.file), kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(streams), helpVars(), kong.PostBuild(hideSettings))
	if len(args) == 0 {
		parser.Stdout, parser.Exit, args = streams.Err, func(int) { panic(exited(wrongUsage)) }, []string{"--help"}
	} else if args[0] == "help" {
		args = append(slices.Clone(args[1:]), "--help")
	} else if args[0] == "--version" {
		args = []string{"version"}
	} else if args[0] == completeCommand {
		for _, word := range commandWords(parser.Model.Node, args[1:]) {
			_, _ = fmt.Fprintln(streams.Out, word) // a shell that has gone needs no words
		}
		return success
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		streams.say("error: %s", explainUsage(err))
		return wrongUsage
	}
	switch err = parsed.Run(); {
	case err == nil:
		return success
	case ctx.Err() != nil && fault.Is(err, fault.Canceled):
		streams.say("interrupted")
	case !errors.Is(err, errReported):
		streams.say("error: %v", err)
	}
	if errors.As(err, new(misuse)) || fault.From(err).Code == "invalid_option" {
		return wrongUsage
	}
	return failure
}

// explainUsage says what is wrong with a command line, and where the help for it is.
func explainUsage(err error) string {
	text, help := err.Error(), "varve --help to see the commands"
	if parsing, ok := errors.AsType[*kong.ParseError](err); ok && parsing.Context.Selected() != nil {
		var names []string
		for command := parsing.Context.Selected(); command != nil; command = command.Parent {
			names = slices.Insert(names, 0, command.Name)
		}
		help = strings.Join(names, " ") + " --help to see its arguments and flags"
	}
	// The parser lists the empty default among a flag's values.
	return strings.Replace(text, `must be one of "",`, "must be one of ", 1) + "\nRun " + help + "."
}

// A misuse is wrong usage that shows only once the command runs.
type misuse struct{ error }

// errReported is a failure that the command has already explained.
var errReported = errors.New("failed")

// helpVars are what the tags of flags may refer to.
func helpVars() kong.Vars { return kong.Vars{"formats": strings.Join(intake.FormatNames(), ", ")} }

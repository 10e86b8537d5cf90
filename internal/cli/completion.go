package cli

import (
	"embed"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// completeCommand is how the scripts ask what a word could become. It is taken before parsing, since the words are not yet a command.
const completeCommand = "__complete"

//go:embed completion
var completionScripts embed.FS

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionCommand) Run(streams Streams) error {
	script, err := completionScripts.ReadFile("completion/varve." + c.Shell)
	if err == nil {
		_, err = streams.Out.Write(script)
	}
	return err
}

// commandWords returns the commands, flags or values that the last of some words could become. With none, a shell offers files.
func commandWords(command *kong.Node, words []string) []string {
	if len(words) == 0 {
		return nil
	} else if words[len(words)-1] == "=" { // bash makes three words of --flag=value
		words = append(slices.Clone(words), "")
	}
	last := words[len(words)-1]
	flagOf := func(word string) *kong.Flag {
		flags := slices.Concat(command.AllFlags(false)...)
		if i := slices.IndexFunc(flags, func(f *kong.Flag) bool { return "--"+f.Name == word }); i >= 0 && !flags[i].IsBool() {
			return flags[i]
		}
		return nil
	}
	var awaited *kong.Flag // the one whose value comes next
	for _, word := range words[:len(words)-1] {
		switch i := slices.IndexFunc(command.Children, func(c *kong.Node) bool { return c.Name == word }); {
		case word == "=":
		case awaited == nil && i >= 0:
			command = command.Children[i]
		default:
			awaited = flagOf(word)
		}
	}
	var found []string
	offer := func(prefix string, value *kong.Value) {
		for _, choice := range value.EnumSlice() {
			found = append(found, prefix+choice)
		}
	}
	switch name, _, joined := strings.Cut(last, "="); {
	case awaited != nil:
		offer("", awaited.Value)
	case joined && flagOf(name) != nil:
		offer(name+"=", flagOf(name).Value)
	case strings.HasPrefix(last, "-"):
		for _, flag := range slices.Concat(command.AllFlags(true)...) {
			found = append(found, "--"+flag.Name)
		}
	case len(command.Positional) > 0:
		offer("", command.Positional[0])
	default:
		for _, child := range command.Children {
			found = append(found, child.Name)
		}
	}
	return slices.DeleteFunc(found, func(word string) bool {
		return word == "" || strings.HasSuffix(word, "=") || !strings.HasPrefix(word, last)
	})
}

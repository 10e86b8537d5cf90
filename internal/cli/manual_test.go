package cli

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/varve-db/varve/internal/manual"
)

// flagsOf returns the flags of a command and its subcommands, by the names that the manual gives them.
func flagsOf(command *kong.Node) map[string]*kong.Flag {
	flags := map[string]*kong.Flag{}
	for _, flag := range command.Flags {
		if flag.Tag.Negatable != "" {
			flags["--no-"+flag.Name] = flag
		} else {
			flags["--"+flag.Name] = flag
		}
	}
	for _, child := range command.Children {
		maps.Copy(flags, flagsOf(child))
	}
	return flags
}

// cellsOf returns the spans of code in each cell of a table's row.
func cellsOf(line manual.Line) (cells [][]string) {
	if row, isRow := strings.CutPrefix(line.Text, "| "); isRow {
		for cell := range strings.SplitSeq(row, "| ") {
			cells = append(cells, manual.Code(cell))
		}
	}
	return cells
}

func commandsByName() map[string]*kong.Node {
	byName := map[string]*kong.Node{}
	for _, command := range kong.Must(new(commands), helpVars()).Model.Children {
		byName[command.Name] = command
	}
	return byName
}

func TestEveryFlagIsInTheManual(t *testing.T) {
	listed := map[string]bool{} // such as "load", "token create" and "load --follow"
	list := func(commands, words []string) {
		for _, command := range commands {
			for _, word := range words {
				listed[command+" "+word] = true
			}
		}
	}
	for _, line := range manual.Read(t, "../..", "docs/configuration.md").Prose {
		switch cells := cellsOf(line); {
		case len(cells) == 0 || len(cells[0]) == 0:
		case line.Heading == "Commands":
			words := regexp.MustCompile(`[a-z]+`).FindAllString(strings.Join(cells[0], " "), -1)
			listed[words[1]] = true
			list(words[1:2], words[2:])
		case line.Heading == "Further flags of each command":
			list(cells[0], cells[1])
		case line.Heading == "Limits":
			list([]string{"serve"}, cells[0])
		default:
			list(manual.Code(line.Heading), cells[0])
		}
	}

	commands, exists := commandsByName(), map[string]bool{}
	settings := flagsOf(commands["serve"])
	for name, command := range commands {
		exists[name] = true
		for _, child := range command.Children {
			exists[name+" "+child.Name] = true
		}
		for spelled, flag := range flagsOf(command) {
			// A command that can open a data folder takes a node's settings, which are listed once.
			if isSetting := name != "serve" && flag.Group != nil && settings[spelled] != nil && settings[spelled].Help == flag.Help; !isSetting {
				exists[name+" "+spelled] = true
			}
		}
	}
	for _, each := range slices.Sorted(maps.Keys(exists)) {
		if !listed[each] {
			t.Errorf("docs/configuration.md lacks varve %s", each)
		}
	}
	for _, each := range slices.Sorted(maps.Keys(listed)) {
		if !exists[each] {
			t.Errorf("docs/configuration.md has varve %s, which does not exist", each)
		}
	}
}

func TestTheManualHasOnlyRealFlagsAndDefaults(t *testing.T) {
	// Those of journalctl are the only others that it mentions.
	defaults, compared := map[string][]string{"--config": nil, "--all": nil}, 0
	for _, command := range commandsByName() {
		for name, flag := range flagsOf(command) {
			defaults[name] = append(defaults[name], flag.Default)
		}
	}
	mention := regexp.MustCompile("`(--[a-z-]+)")
	for _, page := range manual.Pages(t, "../..") {
		hasDefaults := false
		for _, line := range page.Prose {
			for _, found := range mention.FindAllStringSubmatch(line.Text, -1) {
				if _, exists := defaults[found[1]]; !exists {
					t.Errorf("%s:%d: there is no flag %s", page.Path, line.Number, found[1])
				}
			}
			hasDefaults = strings.HasPrefix(line.Text, "|") && (hasDefaults || strings.Contains(line.Text, "| Default |"))
			if cells := cellsOf(line); hasDefaults && len(cells) > 1 && len(cells[0]) == len(cells[1]) {
				for i, name := range cells[0] {
					// A default that is worked out is not in the flag.
					if known := slices.DeleteFunc(slices.Clone(defaults[name]), func(d string) bool { return d == "" }); len(known) > 0 {
						if compared++; !slices.Contains(known, cells[1][i]) {
							t.Errorf("%s:%d: the default of %s is %s, not %s", page.Path, line.Number, name, known[0], cells[1][i])
						}
					}
				}
			}
		}
	}
	if compared == 0 {
		t.Error("found no table of defaults")
	}
}

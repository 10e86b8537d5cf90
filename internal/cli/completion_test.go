package cli_test

import (
	"strings"
	"testing"
)

func TestCompletionOfCommands(t *testing.T) {
	for line, want := range map[string]string{
		"t":                           "tail tenant token",
		"token ":                      "create list set revoke",
		"--config token token re":     "revoke",
		"token create --sc":           "--scopes",
		"serve --tls":                 "--tls-cert --tls-key",
		"sql --memo":                  "", // which its help leaves out
		"token list --format ":        "table json",
		"token list --format=j":       "--format=json",
		"token list --format =":       "table json",
		"token list --format = t":     "table",
		"serve --demo --roles w":      "writer worker",
		"serve --data ":               "",
		"serve --data=":               "",
		"load logs ":                  "",
		"completion ":                 "bash zsh fish",
		"token list --format json -x": "",
	} {
		o := run(t, append([]string{"__complete"}, strings.Split(line, " ")...)...)
		if got := strings.Join(strings.Fields(o.out), " "); got != want || o.status != 0 {
			t.Errorf("%q: got %q and status %d, want %q", line, got, o.status, want)
		}
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		run(t, "completion", shell).matches("__complete")
	}
}

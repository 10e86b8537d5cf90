package cli

import (
	"github.com/alecthomas/kong"

	"github.com/varve-db/varve/internal/node"
)

// ServeSettings returns the settings that the command serve has without flags.
func ServeSettings() (node.Settings, error) {
	var c commands
	_, err := kong.Must(&c, helpVars()).Parse([]string{"serve"})
	return c.Serve.Settings, err
}

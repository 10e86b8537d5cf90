package cli

import (
	"fmt"
	"runtime"

	"github.com/varve-db/varve/internal/fragment"
)

// version is set by the linker; see the Makefile.
var version = "development"

type versionCommand struct{}

func (versionCommand) Run(streams Streams) error {
	_, err := fmt.Fprintf(streams.Out, "varve %s (format %d, %s, %s/%s)\n", version, fragment.Format, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}

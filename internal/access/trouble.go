package access

import (
	"strings"

	"github.com/varve-db/varve/internal/fault"
)

// Outline returns what a client may be told of the server's own trouble, all of which belongs in the log. That is its first line,
// since addresses and stacks come after it. An error that nobody foresaw may say anything, so it is for those who need no token.
func (d *Directory) Outline(e *fault.Error) string {
	if e.Kind == fault.Internal && d.Required() {
		return "an internal error; the server's log has the cause"
	}
	line, _, _ := strings.Cut(e.Message, "\n")
	return line
}

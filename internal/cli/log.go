package cli

import (
	"io"
	"log/slog"

	"github.com/varve-db/varve/internal/access"
)

// newLog returns a log on standard error. A user may put a secret wherever a name goes, so all of each line is masked.
func newLog(streams Streams, level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(masked{streams.Err}, &slog.HandlerOptions{Level: level}))
}

func quietLog(streams Streams) *slog.Logger { return newLog(streams, slog.LevelWarn) }

// masked takes whole lines.
type masked struct{ to io.Writer }

func (m masked) Write(lines []byte) (int, error) {
	_, err := io.WriteString(m.to, access.Mask(string(lines)))
	return len(lines), err
}

package postgres

import (
	"errors"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/fault"
)

func TestTheServerIsNamedOnlyOnASecondLine(t *testing.T) {
	err := new(database).classify(t.Context(), errors.New("failed to connect to `user=varve`:\n\tdb.invalid:5432: connection refused"))
	first, rest, _ := strings.Cut(err.Error(), "\n")
	if !fault.Is(err, fault.Unavailable) || strings.Contains(first, "varve") || !strings.Contains(rest, "db.invalid:5432") {
		t.Errorf("got %q", err)
	}
}

package node_test

import (
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
)

func TestAForgottenArchiveIsRefused(t *testing.T) {
	dir, config := t.TempDir(), nodetest.Config(t)
	config.Archive = t.TempDir()
	nodetest.Start(t, dir, config).Stop()
	if _, err := node.Open(t.Context(), dir, nodetest.Config(t)); err == nil || !strings.Contains(err.Error(), config.Archive) {
		t.Errorf("without --archive: %v", err)
	}
	nodetest.Start(t, dir, config)
}

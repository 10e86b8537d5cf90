package node_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/tenanttest"
)

func TestARenewedCertificateIsServedAndABrokenOneIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		chain, key := tenanttest.WriteCertificate(t, dir)
		config, err := node.ServerTLS(chain, key, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		served := func() []byte {
			time.Sleep(time.Second)
			certificate, _ := config.GetCertificate(nil)
			return certificate.Certificate[0]
		}
		first := served()
		newChain, newKey := tenanttest.WriteCertificate(t, t.TempDir())
		for i, from := range []string{newChain, newKey} {
			if err := os.Rename(from, filepath.Join(dir, filepath.Base(from))); err != nil {
				t.Fatal(err)
			} else if renewed := !bytes.Equal(served(), first); renewed != (i == 1) {
				t.Errorf("with %d of 2 files replaced, renewed is %v", i+1, renewed)
			}
		}
	})
}

package node

import (
	"bytes"
	"crypto/tls"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"
)

// certificatePeriod is the least time between two looks at a certificate's files.
const certificatePeriod = time.Second

// A certificate is the pair in two files, as of when it was last sound.
type certificate struct {
	chainFile, keyFile string
	log                *slog.Logger

	mu         sync.Mutex
	looked     time.Time
	chain, key []byte // as last read
	sound      *tls.Certificate
}

// ServerTLS returns the settings of a listener whose certificate, with its chain, and whose key are in two files of PEM.
// When those change, new connections get the new certificate.
func ServerTLS(chainFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	c := &certificate{chainFile: chainFile, keyFile: keyFile, log: log}
	if _, err := c.load(); err != nil {
		return nil, err
	}
	return &tls.Config{GetCertificate: c.get, MinVersion: tls.VersionTLS12}, nil
}

// load compares contents, since a renewal that swaps a link need not change a time.
func (c *certificate) load() (changed bool, err error) {
	chain, noChain := os.ReadFile(c.chainFile)
	key, noKey := os.ReadFile(c.keyFile)
	if c.looked = time.Now(); c.sound != nil && bytes.Equal(chain, c.chain) && bytes.Equal(key, c.key) {
		return false, nil
	}
	if c.chain, c.key = chain, key; noChain != nil || noKey != nil {
		return true, errors.Join(noChain, noKey)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err == nil {
		c.sound = &pair
	}
	return true, err
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.looked) < certificatePeriod {
		return c.sound, nil
	}
	if changed, err := c.load(); err != nil { // as between the writes of the two files
		c.log.Warn("the TLS certificate's files have changed and cannot be used, so the last one stays", "error", err)
	} else if changed {
		c.log.Info("loaded a new TLS certificate", "expires", c.sound.Leaf.NotAfter)
	}
	return c.sound, nil
}

// Speaking returns a listener's settings for one protocol, by its name in ALPN. They are nil if config is.
func Speaking(config *tls.Config, protocol string) *tls.Config {
	if config != nil {
		config = config.Clone()
		config.NextProtos = []string{protocol}
	}
	return config
}

package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"

	"github.com/varve-db/varve/internal/node"
)

type tlsFlags struct {
	TLSCert    string   `name:"tls-cert" placeholder:"FILE" help:"Certificate, with its chain, in PEM. With it the listeners take only TLS. It is read again when it changes."`
	TLSKey     string   `name:"tls-key" placeholder:"FILE" help:"Its private key, in PEM."`
	WithoutTLS []string `name:"without-tls" enum:"http,postgresql,otlp_grpc" placeholder:"LISTENER" help:"Listeners that stay plain all the same: http, postgresql or otlp_grpc."`

	config *tls.Config
}

// check reads the certificate once, so that a wrong one is refused before anything is opened.
func (f *tlsFlags) check(syslog string) error {
	switch {
	case syslog != "" && (f.TLSCert == "" || f.TLSKey == ""):
		return errors.New("--syslog-tls-listen needs --tls-cert and --tls-key")
	case (f.TLSCert == "") != (f.TLSKey == ""):
		return errors.New("give both --tls-cert and --tls-key, or neither")
	}
	return f.load(slog.New(slog.DiscardHandler))
}

func (f *tlsFlags) load(log *slog.Logger) (err error) {
	if f.TLSCert == "" {
		return nil
	} else if f.config, err = node.ServerTLS(f.TLSCert, f.TLSKey, log); err != nil {
		return fmt.Errorf("cannot use --tls-cert and --tls-key: %w", err)
	}
	return nil
}

// of returns the settings of the listener with a name, or nil if it is plain.
func (f *tlsFlags) of(name string) *tls.Config {
	if name == "syslog" || slices.Contains(f.WithoutTLS, name) {
		return nil
	}
	return f.config
}

// around returns a socket for HTTP of some version, with TLS if the listener has it.
func (f *tlsFlags) around(socket net.Listener, name, version string) net.Listener {
	if f.of(name) == nil {
		return socket
	}
	return tls.NewListener(socket, node.Speaking(f.config, version))
}

// checkAccess refuses to let other machines in unless they must show a token.
func (c *serveCommand) checkAccess(ctx context.Context, n *node.Node, log *slog.Logger) error {
	required, err := n.Access.Refresh(ctx)
	if err == nil && c.Syslog.SyslogTenant != "" {
		err = n.Access.CheckTenant(ctx, c.Syslog.SyslogTenant)
	}
	if err != nil {
		return err
	}
	for _, l := range c.listeners() {
		if l.address == "" || node.IsLocal(l.address) {
			continue
		} else if !required {
			return misuse{fmt.Errorf("%s is not a loopback address: with no tokens defined, the server listens on this machine only; make one with varve token create", l.address)}
		} else if c.TLS.of(l.name) == nil {
			log.Warn("tokens and data will cross the network unencrypted, unless a proxy adds TLS; see --tls-cert", "listener", l.name)
		}
	}
	return c.TLS.load(log)
}

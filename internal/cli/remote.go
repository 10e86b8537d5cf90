package cli

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/varve-db/varve/internal/client"
)

// A remote is a server, and what it takes to talk to it.
type remote struct {
	URL    string `default:"http://127.0.0.1:7440" help:"Server to talk to."`
	Token  string `placeholder:"SECRET" help:"Token to show the server. Other users of this machine can see a flag, so prefer the variable."`
	CACert string `name:"ca-cert" placeholder:"FILE" help:"Certificates, in PEM, to trust for https in place of the system's."`
}

// connect returns a client for a tenant, or for the token's if that is "". The transport's idle connections are the caller's to close.
func (r *remote) connect(tenant string) (*client.Client, *http.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if transport.MaxIdleConnsPerHost = inFlight; r.CACert != "" {
		text, err := os.ReadFile(r.CACert)
		trusted := x509.NewCertPool()
		if err != nil {
			return nil, nil, fmt.Errorf("cannot use --ca-cert: %w", err)
		} else if !trusted.AppendCertsFromPEM(text) {
			return nil, nil, fmt.Errorf("cannot use --ca-cert: %s has no certificate in PEM", r.CACert)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: trusted, MinVersion: tls.VersionTLS12}
	}
	return &client.Client{URL: r.URL, Token: strings.TrimSpace(r.Token), Tenant: tenant, HTTP: &http.Client{Transport: transport}}, transport, nil
}

package cli

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/varve-db/varve/internal/server/syslog"
)

type syslogFlags struct {
	SyslogListen    string `placeholder:"ADDRESS" help:"Address for syslog over UDP and TCP, such as 127.0.0.1:5514 (default: off)."`
	SyslogTLSListen string `name:"syslog-tls-listen" placeholder:"ADDRESS" help:"Address for syslog over TLS, such as 127.0.0.1:6514 (default: off)."`
	TLSCert         string `name:"tls-cert" placeholder:"FILE" help:"Certificate for --syslog-tls-listen, with its chain, in PEM."`
	TLSKey          string `name:"tls-key" placeholder:"FILE" help:"Its private key, in PEM."`
	syslog.Settings `embed:""`

	config *tls.Config
}

// settle checks the flags and reads the certificate.
func (f *syslogFlags) settle() error {
	switch {
	case f.SyslogTLSListen == "" && f.TLSCert+f.TLSKey != "":
		return errors.New("--tls-cert and --tls-key apply only to --syslog-tls-listen, which is off")
	case f.SyslogTLSListen == "":
	case f.TLSCert == "" || f.TLSKey == "":
		return errors.New("--syslog-tls-listen needs --tls-cert and --tls-key")
	default:
		certificate, err := tls.LoadX509KeyPair(f.TLSCert, f.TLSKey)
		if err != nil {
			return fmt.Errorf("cannot use --tls-cert and --tls-key: %w", err)
		}
		f.config = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	return f.Validate()
}

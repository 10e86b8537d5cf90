package cli

import "github.com/varve-db/varve/internal/server/syslog"

type syslogFlags struct {
	SyslogListen    string `placeholder:"ADDRESS" help:"Address for syslog over UDP and TCP, such as 127.0.0.1:5514 (default: off)."`
	SyslogTLSListen string `name:"syslog-tls-listen" placeholder:"ADDRESS" help:"Address for syslog over TLS, such as 127.0.0.1:6514 (default: off)."`
	syslog.Settings `embed:""`
}

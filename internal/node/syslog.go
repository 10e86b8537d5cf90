package node

import (
	"crypto/tls"
	"net"

	"github.com/varve-db/varve/internal/server/syslog"
)

// SyslogService receives syslog over TCP, and over UDP at the same address.
func (n *Node) SyslogService(listener net.Listener, settings syslog.Settings) (Service, error) {
	packets, err := net.ListenPacket("udp", listener.Addr().String())
	if err != nil {
		return Service{}, err
	}
	return n.syslog(syslog.Sockets{Streams: listener, Packets: packets}, settings), nil
}

// SyslogTLSService receives syslog over TLS.
func (n *Node) SyslogTLSService(listener net.Listener, settings syslog.Settings, config *tls.Config) Service {
	// A sender that closes with a ticket unread resets the connection, which can discard its last messages.
	config = config.Clone()
	config.SessionTicketsDisabled = true
	return n.syslog(syslog.Sockets{Streams: listener, TLS: config}, settings)
}

func (n *Node) syslog(sockets syslog.Sockets, settings syslog.Settings) Service {
	server := syslog.New(sockets, settings, n.Writer, n.Access, n.config.Log, n.config.Now)
	return Service{server.Serve, server}
}

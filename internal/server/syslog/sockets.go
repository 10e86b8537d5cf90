package syslog

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

const (
	handshakeTime = 10 * time.Second
	// At shutdown a socket is read until it has been silent for this long.
	silence = 200 * time.Millisecond
	// packetBuffer is asked of the kernel, for the datagrams that come while a batch is handed over.
	packetBuffer = 4 << 20
)

// draining is how a socket ends: after stop it is read while it has more, and after limit no longer.
// Senders count as delivered what the kernel has taken, so closing at once would lose that.
type draining struct{ stop, limit context.Context }

type deadliner interface{ SetReadDeadline(time.Time) error }

// watch wakes a read that is waiting when the server stops.
func (d draining) watch(socket deadliner, then func()) (unwatch func() bool) {
	return context.AfterFunc(d.stop, func() {
		_ = socket.SetReadDeadline(time.Now().Add(silence)) // it fails only if the socket is closed
		then()
	})
}

// beforeRead gives each read of a stopping server its own time, however long the last message waited for room.
func (d draining) beforeRead(socket deadliner) error {
	if d.stop.Err() == nil {
		return nil
	} else if d.limit.Err() != nil {
		return os.ErrDeadlineExceeded
	}
	return socket.SetReadDeadline(time.Now().Add(silence))
}

type drainedConn struct {
	net.Conn
	draining
}

func (c drainedConn) Read(p []byte) (int, error) {
	if err := c.beforeRead(c.Conn); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func hostOf(address net.Addr) string {
	host, _, _ := net.SplitHostPort(address.String())
	return host
}

func (s *Server) count(f flaw) {
	if s.received.Inc(); f == tooLong {
		s.cut.Inc()
		s.complain("a syslog message was cut at --max-syslog-size")
	}
}

func (s *Server) readPackets(d draining) {
	socket := s.sockets.Packets
	defer socket.Close() //nolint:errcheck // it was only read
	defer d.watch(socket, func() {})()
	if udp, ok := socket.(*net.UDPConn); ok {
		_ = udp.SetReadBuffer(packetBuffer) // a smaller one will do
	}
	for buffer := make([]byte, 64<<10); d.beforeRead(socket) == nil; {
		n, from, err := socket.ReadFrom(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			s.complain("cannot read a syslog datagram", "error", err)
			continue
		}
		text, f := trimEnd(buffer[:n]), sound
		if limit := int(s.settings.MaxSyslogSize); len(text) > limit {
			text, f = cutText(text, limit), tooLong
		}
		if len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		s.count(f)
		if tenant, text, err := s.tenantOf(d.limit, text, false); err != nil {
			s.drop(1, unauthorized, "from", hostOf(from), "error", err)
		} else if !s.queueOf(tenant).offer(hostOf(from), text, f) {
			s.drop(1, overloaded)
		}
	}
}

func (s *Server) accept(d draining, readers *sync.WaitGroup) error {
	listener := s.sockets.Streams
	defer listener.Close() //nolint:errcheck // it may be closed already
	// Connections that the kernel has completed may hold messages too.
	waiting, drains := listener.(interface{ SetDeadline(time.Time) error })
	defer context.AfterFunc(d.stop, func() {
		if !drains || waiting.SetDeadline(time.Now().Add(silence)) != nil {
			_ = listener.Close()
		}
	})()
	room := make(chan struct{}, s.settings.MaxSyslogConnections)
	for {
		socket, err := listener.Accept()
		switch {
		case err != nil && d.stop.Err() != nil:
			return nil // the listener was ended in order to stop
		case errors.Is(err, net.ErrClosed):
			return err
		case err != nil: // such as running out of files, which passes
			s.complain("cannot accept a syslog connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		case len(room) == cap(room):
			s.refuse(socket, "there are too many (--max-syslog-connections)")
			_ = socket.Close()
		default:
			room <- struct{}{}
			s.connections.Inc()
			readers.Go(func() {
				s.readStream(socket, d)
				<-room
				s.connections.Dec()
				_ = socket.Close()
			})
		}
	}
}

func (s *Server) refuse(socket net.Conn, why string, details ...any) {
	s.refused.Inc()
	s.complain("refusing a syslog connection: "+why, append(details, "from", socket.RemoteAddr().String())...)
}

func (s *Server) readStream(socket net.Conn, d draining) {
	var source io.Reader = drainedConn{socket, d}
	if s.sockets.TLS != nil {
		secure := tls.Server(drainedConn{socket, d}, s.sockets.TLS)
		ctx, cancel := context.WithTimeout(d.limit, handshakeTime)
		defer cancel()
		if err := secure.HandshakeContext(ctx); errors.Is(err, io.EOF) { // a probe of the port
			return
		} else if err != nil {
			s.refuse(socket, "its TLS handshake failed", "error", err)
			return
		}
		source = secure
	}
	// Closing our side tells the sender to keep its next message for another connection.
	defer d.watch(socket, func() {
		if half, ok := socket.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	})()
	frames := &framer{source: bufio.NewReaderSize(source, 16<<10), limit: int(s.settings.MaxSyslogSize)}
	if protocol := frames.foreign(); protocol != "" {
		s.refuse(socket, "it speaks "+protocol)
		return
	}
	for sender := hostOf(socket.RemoteAddr()); ; {
		text, f, err := frames.next()
		if len(bytes.TrimSpace(text)) > 0 {
			s.count(f)
			if tenant, text, err := s.tenantOf(d.limit, text, true); err != nil {
				s.drop(1, unauthorized, "from", sender, "error", err)
			} else {
				s.queueOf(tenant).put(sender, text, f)
			}
		}
		if err != nil {
			return
		}
	}
}

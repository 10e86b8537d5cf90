//go:build integration

package integration

import (
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A proxy stands between a client and any server over TCP, and can hang or cut what passes. It knows
// no protocol: a request is what a client sends on a connection before the server next speaks.
type proxy struct {
	// Address is where it listens, on loopback.
	Address string

	target    string
	requests  atomic.Int64
	hung, cut atomic.Bool

	mu   sync.Mutex
	open map[net.Conn]bool
}

// startProxy starts a proxy for a HOST:PORT. It is stopped when the test ends.
func startProxy(t testing.TB, target string) *proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &proxy{Address: listener.Addr().String(), target: target, open: map[net.Conn]bool{}}
	t.Cleanup(func() { _ = listener.Close(); p.Cut() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

// Via returns a URL or address with the proxy in the place of its target.
func (p *proxy) Via(address string) string { return strings.Replace(address, p.target, p.Address, 1) }

// Requests returns how many have passed.
func (p *proxy) Requests() int64 { return p.requests.Load() }

// Hang keeps connections open, and takes new ones, but passes nothing on until Heal.
func (p *proxy) Hang() { p.hung.Store(true) }

// Cut closes every connection, and each new one until Heal.
func (p *proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut.Store(true)
	for conn := range p.open {
		_ = conn.Close()
	}
}

// Heal ends Hang and Cut.
func (p *proxy) Heal() { p.hung.Store(false); p.cut.Store(false) }

func (p *proxy) serve(client net.Conn) {
	defer client.Close() //nolint:errcheck // Cut may have closed it
	p.mu.Lock()
	p.open[client] = true
	p.mu.Unlock()
	defer func() { p.mu.Lock(); delete(p.open, client); p.mu.Unlock() }()
	if p.cut.Load() {
		return
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	var asking atomic.Bool
	go p.pass(server, client, func() { asking.Store(false) })
	p.pass(client, server, func() {
		if !asking.Swap(true) {
			p.requests.Add(1)
		}
	})
}

// pass copies until either side ends, and calls before ahead of each write.
func (p *proxy) pass(from, to net.Conn, before func()) {
	defer to.Close() //nolint:errcheck // the other direction may have closed it
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		for p.hung.Load() && !p.cut.Load() {
			time.Sleep(10 * time.Millisecond)
		}
		if err != nil || p.cut.Load() {
			return
		}
		before()
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/alecthomas/kong"

	"github.com/varve-db/varve/internal/client"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/schema"
)

// A target is where a command's requests go: a server, or a folder.
type target struct {
	remote        `embed:""`
	Tenant        string `placeholder:"NAME" help:"With --data, the tenant to work for (default: default). A server checks it against the token."`
	Data          string `placeholder:"DIR" help:"Work on this data folder, with no server. The settings of serve apply."`
	node.Settings `embed:"" group:"Node"`
}

// settle checks the flags, and lets --url on the command line win over a folder that a variable or the file names.
func (t *target) settle(parsed *kong.Context) error {
	if typed(parsed, "url") && typed(parsed, "data") && t.Data != "" {
		return errors.New("give --url or --data, not both")
	} else if typed(parsed, "url") {
		t.Data = ""
	}
	return cmp.Or(checkURL(t.URL), t.Validate())
}

func checkURL(address string) error {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return fmt.Errorf("--url takes an address such as http://%s", defaultAddress)
	}
	return nil
}

// typed reports whether a flag was on the command line.
func typed(parsed *kong.Context, name string) bool {
	return slices.ContainsFunc(parsed.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == name && !p.Resolved })
}

// checkFolder keeps a command that only reads from making a data folder of a mistyped name.
func checkFolder(dir string) error {
	if node.HasData(dir) {
		return nil // opening it says what to do if its catalog is lost
	} else if _, err := os.Stat(filepath.Join(dir, node.CatalogFile)); dir != "" && errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s is not a data folder: it has no %s", dir, node.CatalogFile)
	}
	return nil
}

// use calls work with a client. For a folder it starts a node in this process,
// behind the same routes but no socket, and passes that too.
func (t *target) use(ctx context.Context, streams Streams, work func(*client.Client, *node.Node) error) error {
	c, transport, err := t.connect(t.Tenant)
	if err != nil {
		return err
	}
	defer transport.CloseIdleConnections()
	if t.Data == "" {
		return work(c, nil)
	}
	n, err := openNode(ctx, t.Data, t.Settings, quietLog(streams))
	if err != nil {
		return err
	}
	tenant := cmp.Or(t.Tenant, schema.DefaultTenant)
	if err := n.Access.CheckTenant(ctx, tenant); err != nil {
		return errors.Join(err, n.Close())
	}
	pipes := &pipeListener{accepted: make(chan net.Conn), closed: make(chan struct{})}
	c.URL, transport.Proxy, transport.DialContext = "http://localhost", nil, pipes.dial
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	served := make(chan error)
	go func() { served <- n.ServeOwner(serving, pipes, tenant) }()
	err = work(c, n)
	transport.CloseIdleConnections()
	stop()
	err = errors.Join(err, <-served)
	n.Checkpoint(ctx)
	return errors.Join(err, n.Close())
}

// A pipeListener accepts connections made within the process.
type pipeListener struct {
	accepted chan net.Conn
	closed   chan struct{}
	once     sync.Once
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.accepted <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe"} }

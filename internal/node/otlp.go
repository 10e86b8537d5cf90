package node

import (
	"context"
	"net"
	"time"
)

// OTLPService takes OpenTelemetry's protocol over gRPC.
func (n *Node) OTLPService(listener net.Listener) Service {
	server, metrics := n.api().GRPCServer()
	return Service{func(ctx context.Context, grace time.Duration) error { return n.run(ctx, server, listener, grace) }, metrics}
}

package node

import (
	"context"
	"net"
	"time"

	"github.com/varve-db/varve/internal/server/httpapi"
)

// OTLPService takes OpenTelemetry's protocol over gRPC.
func (n *Node) OTLPService(listener net.Listener) Service {
	server, metrics := (&httpapi.API{Access: n.Access, Writer: n.Writer, Log: n.config.Log}).GRPCServer()
	return Service{func(ctx context.Context, grace time.Duration) error { return n.run(ctx, server, listener, grace) }, metrics}
}

package node

import (
	"context"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/server/kafka"
)

// KafkaService consumes topics, and buffers the node's intake if the settings say so. It must be called before the first write.
func (n *Node) KafkaService(ctx context.Context, settings kafka.Settings) (_ Service, err error) {
	n.kafka, err = kafka.New(ctx, kafka.Config{
		Settings: settings, Writer: n.Writer, Catalog: n.Storage.Catalog, Access: n.Access,
		Memory: budget.Divide(n.config.Memory).Ingest / 2, Log: n.config.Log, Now: n.config.Now,
	})
	if err != nil {
		return Service{}, err
	}
	return Service{n.kafka.Serve, n.kafka}, nil
}

// Command produce creates a Kafka topic, and makes a record of each line of its input.
//
//	produce -broker 127.0.0.1:9092 -topic logs < logs.ndjson
package main

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("produce: ")
	broker, topic := flag.String("broker", "", "HOST:PORT"), flag.String("topic", "logs", "the topic to create")
	partitions := flag.Int("partitions", 8, "its partitions")
	if flag.Parse(); *broker == "" {
		log.Fatal("give -broker")
	} else if err := produce(context.Background(), *broker, *topic, int32(*partitions)); err != nil {
		log.Fatal(err)
	}
}

// produce leaves batching and compression as the client has them: up to 1 MB, with snappy.
func produce(ctx context.Context, broker, topic string, partitions int32) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.DefaultProduceTopic(topic), kgo.UnknownTopicRetries(-1), kgo.DisableClientMetrics())
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := kadm.NewClient(client).CreateTopic(ctx, partitions, 1, nil, topic); err != nil {
		return err
	}
	outcome, lines := kgo.AbortingFirstErrPromise(client), bufio.NewScanner(os.Stdin)
	for lines.Buffer(make([]byte, 1<<20), 1<<20); lines.Scan(); {
		client.Produce(ctx, &kgo.Record{Value: bytes.Clone(lines.Bytes())}, outcome.Promise())
	}
	if err := outcome.Err(); err != nil {
		return err
	}
	return lines.Err()
}

//go:build integration

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-db/varve/internal/node/tenanttest"
)

const kafkaUser, kafkaPassword = "varve", "not-a-real-password"

// A broker is a real Apache Kafka, on a new folder and free ports.
type broker struct {
	// Address takes anyone. Secure needs TLS with cert.pem of dir on both sides, and SASL.
	Address, Secure string

	t      *testing.T
	dir    string
	client *kgo.Client
	admin  *kadm.Client
	cmd    *exec.Cmd
	ended  chan error
}

// startBroker starts one, which is stopped when the test ends.
func startBroker(t *testing.T) *broker {
	b := &broker{t: t, dir: t.TempDir()}
	ports, release := holdPorts(t, 3)
	b.Address, b.Secure = "127.0.0.1:"+ports[0], "localhost:"+ports[1]
	tenanttest.WriteCertificate(t, b.dir)
	writeFile(t, b.file("both.pem"), slices.Concat(readFile(t, b.file("key.pem")), readFile(t, b.file("cert.pem"))))
	writeFile(t, b.file("properties"), fmt.Appendf(readFile(t, "testdata/kafka.properties"), `
log.dirs=data
listeners=PLAINTEXT://127.0.0.1:%[1]s,SECURE://127.0.0.1:%[2]s,CONTROLLER://127.0.0.1:%[3]s
advertised.listeners=PLAINTEXT://127.0.0.1:%[1]s,SECURE://localhost:%[2]s
controller.quorum.voters=1@127.0.0.1:%[3]s
ssl.keystore.type=PEM
ssl.keystore.location=both.pem
ssl.truststore.type=PEM
ssl.truststore.location=cert.pem
listener.name.secure.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.secure.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_%[4]s="%[5]s";
listener.name.secure.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.secure.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
`, ports[0], ports[1], ports[2], kafkaUser, kafkaPassword))
	secret := fmt.Sprintf("=[name=%s,password=%s]", kafkaUser, kafkaPassword)
	format := b.java("kafka.tools.StorageTool", "format", "--config", "properties", "--cluster-id", "dmFydmUtdGVzdC1icm9rZQ", "--add-scram", "SCRAM-SHA-256"+secret, "--add-scram", "SCRAM-SHA-512"+secret)
	if output, err := format.CombinedOutput(); err != nil {
		t.Fatalf("format Kafka's folder: %v\n%s", err, output)
	}
	b.client = b.connect(t)
	b.admin = kadm.NewClient(b.client)
	release()
	t.Cleanup(func() { b.stop(syscall.SIGKILL) })
	b.start()
	return b
}

func (b *broker) file(name string) string { return filepath.Join(b.dir, name) }

func (b *broker) java(args ...string) *exec.Cmd {
	small := strings.Fields("-Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
	cmd := exec.Command("java", slices.Concat(small, []string{"-cp", tool(b.t, ".tools/kafka/libs") + "/*"}, args)...)
	cmd.Dir = b.dir
	return cmd
}

// connect returns a client that produces to the partitions that its records name.
func (b *broker) connect(t *testing.T, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.Address), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(-1), kgo.DisableClientMetrics())...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func (b *broker) start() {
	log, err := os.Create(b.file("log"))
	if err != nil {
		b.t.Fatal(err)
	}
	defer log.Close() //nolint:errcheck // the broker has its own
	cmd, ended := b.java("kafka.Kafka", "properties"), make(chan error, 1)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		b.t.Fatal(err)
	}
	go func() { ended <- cmd.Wait() }()
	b.cmd, b.ended = cmd, ended
	await(b.t, "Kafka answers", func() error {
		if len(ended) > 0 {
			b.t.Fatalf("Kafka ended:\n%s", lastLines(string(readFile(b.t, b.file("log"))), 30))
		}
		return b.client.Ping(b.t.Context())
	})
}

func (b *broker) stop(signal syscall.Signal) {
	if b.cmd != nil {
		_ = b.cmd.Process.Signal(signal) // it may have ended already
		b.cmd = nil
		<-b.ended
	}
}

func (b *broker) createTopic(t *testing.T, topic string, partitions int32) {
	t.Helper()
	await(t, "create the topic "+topic, func() error {
		_, err := b.admin.CreateTopic(t.Context(), partitions, 1, nil, topic)
		return err
	})
}

// produce adds records to the first partition of a topic, with a client that remembers no earlier topic of the name.
func (b *broker) produce(t *testing.T, topic string, values ...string) {
	t.Helper()
	produceWith(t, b.connect(t), topic, values...)
}

func produceWith(t *testing.T, client *kgo.Client, topic string, values ...string) {
	t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Value: []byte(value)})
	}
	if err := client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

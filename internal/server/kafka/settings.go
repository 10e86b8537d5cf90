package kafka

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/schema"
)

// Settings say how to reach Kafka, and what to use it for. The tags define their flags.
type Settings struct {
	Brokers        []string      `name:"kafka-brokers" placeholder:"HOST:PORT" help:"Brokers to start from."`
	Topics         []string      `name:"kafka-topic" sep:"none" placeholder:"TOPIC=TABLE" help:"A topic to consume, and its table, which ?tenant=…&format=… may follow. May be repeated."`
	Group          string        `name:"kafka-group" default:"varve" help:"The writers' consumer group."`
	SessionTimeout time.Duration `name:"kafka-session-timeout" default:"20s" help:"How long the group waits for a silent writer."`

	TLS      bool   `name:"kafka-tls" help:"Reach the brokers over TLS."`
	CA       string `name:"kafka-tls-ca" placeholder:"FILE" help:"Certificates to trust in place of the system's."`
	Cert     string `name:"kafka-tls-cert" placeholder:"FILE" help:"A certificate to show the brokers."`
	Key      string `name:"kafka-tls-key" placeholder:"FILE" help:"Its private key."`
	SASL     string `name:"kafka-sasl" placeholder:"MECHANISM" help:"plain, scram-sha-256 or scram-sha-512."`
	User     string `name:"kafka-user" placeholder:"NAME" help:"User for SASL."`
	Password string `name:"kafka-password" placeholder:"TEXT" help:"Password for SASL. Other users cannot see it if it is in VARVE_KAFKA_PASSWORD."`

	Buffer           string        `name:"kafka-buffer" placeholder:"TOPIC" help:"Acknowledge events once they are in this topic, and store them from there."`
	BufferPartitions int32         `name:"kafka-buffer-partitions" default:"32" help:"Partitions that the buffer is created with."`
	MaxRecordSize    budget.Size   `name:"kafka-max-record-size" default:"1MB" help:"Largest record for the buffer. The topic's max.message.bytes must allow it."`
	PartitionRate    budget.Size   `name:"kafka-partition-rate" default:"4MiB" help:"Bytes a second for which a tenant gets one more partition of the buffer."`
	PlacementWindow  time.Duration `name:"kafka-placement-window" default:"5m" help:"Time over which that rate is taken."`
}

// A source is a topic, and where its records go. The buffer has neither tenant nor table.
type source struct {
	topic, tenant, table string
	options              intake.Options
}

func (s *source) isBuffer() bool { return s.table == "" }

// IsSet reports whether Kafka is to be used.
func (s Settings) IsSet() bool { return len(s.Brokers) > 0 }

var kafkaName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

// Validate refuses settings that cannot work.
func (s Settings) Validate() error {
	for _, broker := range s.Brokers {
		if _, _, err := net.SplitHostPort(broker); err != nil {
			return fmt.Errorf("--kafka-brokers takes addresses such as localhost:9092, not %s", fault.Quote(broker))
		}
	}
	switch used := len(s.Topics) > 0 || s.Buffer != ""; {
	case used && !s.IsSet():
		return errors.New("--kafka-topic and --kafka-buffer need --kafka-brokers")
	case !used && s.IsSet():
		return errors.New("--kafka-brokers needs a --kafka-topic to consume, or a --kafka-buffer")
	case !used:
		return nil
	case !kafkaName.MatchString(s.Group):
		return errors.New("--kafka-group takes up to 249 letters, digits, dots, _ and -")
	case s.SessionTimeout < time.Second || s.SessionTimeout > 30*time.Minute:
		return errors.New("--kafka-session-timeout must be from 1s to 30m")
	case s.BufferPartitions < 1 || s.BufferPartitions > 10_000:
		return errors.New("--kafka-buffer-partitions must be from 1 to 10000")
	case s.MaxRecordSize < 16<<10 || s.MaxRecordSize > 64<<20:
		return errors.New("--kafka-max-record-size must be from 16KiB to 64MiB")
	case s.PartitionRate < 1 || s.PlacementWindow < time.Second || s.PlacementWindow > 24*time.Hour:
		return errors.New("--kafka-partition-rate must be above 0, and --kafka-placement-window from 1s to 24h")
	}
	if _, err := s.sources(); err != nil {
		return err
	}
	_, err := s.connection()
	return err
}

func (s Settings) sources() (map[string]*source, error) {
	sources := map[string]*source{}
	if s.Buffer != "" {
		if sources[s.Buffer] = (&source{topic: s.Buffer}); !kafkaName.MatchString(s.Buffer) {
			return nil, fmt.Errorf("--kafka-buffer: %s cannot name a topic", fault.Quote(s.Buffer))
		}
	}
	for _, text := range s.Topics {
		src, err := parseSource(text)
		if err != nil {
			return nil, fmt.Errorf("--kafka-topic %s: %w", fault.Quote(text), err)
		} else if sources[src.topic] != nil {
			return nil, fmt.Errorf("the topic %s is named twice; a rule can route its events to other tables", src.topic)
		}
		sources[src.topic] = src
	}
	return sources, nil
}

func parseSource(text string) (*source, error) {
	topic, rest, found := strings.Cut(text, "=")
	table, query, _ := strings.Cut(rest, "?")
	values, err := url.ParseQuery(query)
	if !found || !kafkaName.MatchString(topic) || err != nil {
		return nil, errors.New("write TOPIC=TABLE, and perhaps ?tenant=NAME&format=NAME")
	}
	src := &source{topic: topic, table: table, tenant: cmp.Or(values.Get("tenant"), schema.DefaultTenant)}
	values.Del("tenant")
	if src.options, err = intake.OptionsOf(values); err != nil {
		return nil, err
	}
	return src, cmp.Or(schema.CheckTableName(table), access.CheckName("tenant", src.tenant), src.options.CheckForMessages())
}

// connection returns the options that every client has.
func (s Settings) connection() ([]kgo.Opt, error) {
	options := []kgo.Opt{kgo.SeedBrokers(s.Brokers...), kgo.ClientID("varve"), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(250 * time.Millisecond), kgo.MetadataMaxAge(15 * time.Second)} // which is how soon a new partition is found
	if s.TLS || s.CA+s.Cert+s.Key != "" {
		config, err := s.tlsConfig()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if (s.SASL == "") != (s.User == "") || (s.SASL == "") != (s.Password == "") {
		return nil, errors.New("--kafka-sasl, --kafka-user and --kafka-password go together")
	}
	switch secret := (scram.Auth{User: s.User, Pass: s.Password}); strings.ToLower(s.SASL) {
	case "":
		return options, nil
	case "plain":
		return append(options, kgo.SASL(plain.Auth{User: s.User, Pass: s.Password}.AsMechanism())), nil
	case "scram-sha-256":
		return append(options, kgo.SASL(secret.AsSha256Mechanism())), nil
	case "scram-sha-512":
		return append(options, kgo.SASL(secret.AsSha512Mechanism())), nil
	}
	return nil, errors.New("--kafka-sasl is plain, scram-sha-256 or scram-sha-512")
}

func (s Settings) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.CA != "" {
		trusted, err := os.ReadFile(s.CA)
		if config.RootCAs = x509.NewCertPool(); err != nil {
			return nil, fmt.Errorf("--kafka-tls-ca: %w", err)
		} else if !config.RootCAs.AppendCertsFromPEM(trusted) {
			return nil, fmt.Errorf("--kafka-tls-ca: %s has no certificate in PEM", s.CA)
		}
	}
	if s.Cert+s.Key != "" {
		pair, err := tls.LoadX509KeyPair(s.Cert, s.Key)
		if err != nil {
			return nil, fmt.Errorf("--kafka-tls-cert and --kafka-tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

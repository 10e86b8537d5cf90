package intake

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/otlp"
	"github.com/varve-db/varve/internal/intake/parquetjson"
)

// A Message is one record of a queue. It is read by itself, as the body of a request is, and may hold any number of events.
type Message struct {
	Data      []byte
	Time      time.Time // for its events that have none
	Partition int32
	Offset    int64
}

// OriginName is the field that says which message an unreadable event came from.
const OriginName = "_record"

// messageProtocols are the formats that only a message can have. A request says by its route that it is in one of them.
var messageProtocols = map[string]event.Decoder{
	"otlp_logs": otlp.Logs.Protobuf, "otlp_traces": otlp.Traces.Protobuf, "otlp_metrics": otlp.Metrics.Protobuf,
}

// CheckForMessages refuses options with which no message could be read.
func (o Options) CheckForMessages() error {
	if _, err := o.TimeRules(time.Time{}); err != nil {
		return err
	} else if o.Strict {
		return fault.Invalid.New("invalid_option", "strict does not apply, since a record cannot be refused")
	}
	_, err := o.messageFormat()
	return err
}

// messageFormat returns nil for a protocol. Neither the format nor the separator of CSV is guessed: one record is too little to go by.
func (o Options) messageFormat() (*format, error) {
	if messageProtocols[o.Format] != nil {
		return nil, nil
	} else if o.Format == Parquet {
		o = o.ForParquetRows()
	}
	switch o.Format = cmp.Or(o.FormatName(), "json"); o.Format {
	case "tsv":
		o.CSV.Separator = cmp.Or(o.CSV.Separator, "tab")
	case "csv":
		o.CSV.Separator = cmp.Or(o.CSV.Separator, "comma")
	}
	return o.format(nil)
}

// oneTable implements event.Tables.
type oneTable struct{ *event.Builder }

func (t oneTable) Table(string) (*event.Builder, error) { return t.Builder, nil }

// ParseMessages is Parse for the messages of a topic. One that cannot be read is kept as an event, after any that it began with.
func (p *Parser) ParseMessages(topic string, messages []Message, options Options, now time.Time) (*Batch, error) {
	rules, err := options.TimeRules(now)
	if err != nil {
		return nil, err
	}
	format, err := options.messageFormat()
	if err != nil {
		return nil, err
	}
	size := 0
	for i := range messages {
		size += len(messages[i].Data)
	}
	rules.KeepAmbiguous = true
	b, release := p.builder(size)
	b.Reset()
	b.LineOf, b.Limits, b.Strict, b.Meter, b.Rules = func(int) int { return 1 }, p.Limits, false, options.Meter, rules
	if rules.Field != "" {
		b.Expect(rules.Field)
	}
	ends := make([]int, len(messages)) // the rows so far
	for i := range messages {
		data := messages[i].Data
		if err = p.parseMessage(data, format, &options, b); err != nil && !fault.Is(err, fault.Unavailable) && fault.From(err).Code != "request_too_large" {
			b.EndExtracting()
			b.Discard()
			err = p.keepUnreadable(data, err, b)
		}
		if ends[i] = b.Rows(); err != nil {
			return nil, err
		}
	}
	events, err := b.Finish(rules)
	if b.Meter = nil; err != nil {
		return nil, err
	}
	complete(&events.Events, topic, messages, ends, now)
	return &Batch{Batch: events, Format: options.Format, builder: b, release: release}, nil
}

// keepUnreadable makes an event of a message, or of as much of it as fits.
func (p *Parser) keepUnreadable(data []byte, cause error, b *event.Builder) error {
	kept := data[:min(len(data), int(p.Limits.MaxEventSize)/2)]
	if !utf8.Valid(data) {
		return b.Malformed(base64.StdEncoding.AppendEncode(nil, kept), 0, cause.Error()+"; the record is not text, and is kept in base64")
	}
	return b.Malformed(event.Text(kept), 0, cause.Error())
}

func (p *Parser) parseMessage(data []byte, format *format, options *Options, b *event.Builder) (err error) {
	if format == nil {
		if data, err = p.unpacked(data, options); err != nil {
			return err
		}
		return messageProtocols[options.Format](data, oneTable{b})
	} else if data, err = p.textOf(data, format, options); err != nil {
		return err
	}
	return format.parse(data, b)
}

// textOf returns the text of a message, as its format's parser takes it.
func (p *Parser) textOf(data []byte, format *format, options *Options) (text []byte, err error) {
	if text = data; !bytes.HasPrefix(data, []byte(`{"`)) || !utf8.Valid(data) { // most are this, and the rest would cost as much as parsing them
		if text, err = p.unpacked(data, options); err != nil {
			return nil, err
		} else if text, _, err = toUTF8(text, 1); err != nil {
			return nil, err
		}
	}
	if options.Records != "" {
		text, _, err = unwrapped(format, text, *options)
	}
	return text, err
}

// unpacked undoes compression, and Parquet.
func (p *Parser) unpacked(data []byte, options *Options) (_ []byte, err error) {
	limit, content := p.Limits.MaxRequestSize, io.Reader(nil)
	switch {
	case options.Format == Parquet:
		content, err = parquetjson.Open(bytes.NewReader(data), int64(len(data)), parquetjson.Limits{Memory: 2 * limit, Unpacked: 8 * limit, Advice: "produce smaller records"})
	case isCompressed(data):
		var unpacking io.ReadCloser
		if unpacking, _, err = Decompress(bytes.NewReader(data)); err == nil {
			defer unpacking.Close() //nolint:errcheck // it only frees a decoder
		}
		content = unpacking
	default:
		return data, nil
	}
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(content, int64(limit)+1))
	}
	if err == nil && len(data) > int(limit) {
		err = fault.TooLarge.New("record_too_large", "the record is larger than %v once unpacked (--max-request-size)", limit)
	}
	return data, err
}

// complete gives the events that took their time from the clock that of their message, and the unreadable ones their origin.
func complete(e *column.Events, topic string, messages []Message, ends []int, now time.Time) {
	row, clock := 0, now.UnixNano()
	for i, end := range ends {
		for ; row < end; row++ {
			if at := &messages[i].Time; e.Times[row] == clock && at.Unix() > 0 && at.Year() < 2262 {
				e.Times[row] = at.UnixNano()
			}
		}
	}
	named := func(name string) int {
		return slices.IndexFunc(e.Columns, func(c column.Sparse) bool { return c.Name == name })
	}
	if at := named(event.ErrorName); at >= 0 && named(OriginName) < 0 {
		origins := column.Sparse{Name: OriginName, Rows: slices.Clone(e.Columns[at].Rows), Values: column.New(column.Text)}
		for _, row := range origins.Rows {
			i, _ := slices.BinarySearch(ends, int(row)+1)
			origins.Values.AppendBytes([]byte(messages[i].Origin(topic)))
		}
		e.Columns = append(e.Columns, origins)
	}
}

// Origin names the message, as topic/partition/offset.
func (m *Message) Origin(topic string) string {
	return fmt.Sprintf("%s/%d/%d", topic, m.Partition, m.Offset)
}

// ParseMessageRows is ParseRows for some messages.
func (p *Parser) ParseMessageRows(messages []Message, options Options, now time.Time, rows event.Rows) error {
	format, err := options.messageFormat()
	if err != nil {
		return err
	} else if format == nil {
		return fault.Invalid.New("wrong_object_type", "the format %s needs an event table", options.Format)
	}
	plain, b := options, new(event.Builder)
	plain.Format, plain.Records = format.name, ""
	b.Reset()
	b.Limits, b.Strict, b.LineOf = p.Limits, true, func(int) int { return 1 }
	for i := range messages {
		text, err := p.textOf(messages[i].Data, format, &options)
		if err == nil && format.rows == nil {
			_, err = p.eventsAsRows(text, plain, now, rows)
		} else if err == nil {
			err = format.rows(text, b, rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

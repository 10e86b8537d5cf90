//go:build integration

package integration

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploggrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/log"
	"go.opentelemetry.io/otel/metric"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// answer returns the rows of a query, with spaces between values and semicolons between rows, or else its error.
func (s server) answer(t testing.TB, sql string) string {
	t.Helper()
	conn := s.connect(t)
	defer conn.Close(t.Context()) //nolint:errcheck // it only read
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if err != nil {
		return err.Error()
	}
	var rows []string
	for _, row := range results[0].Rows {
		rows = append(rows, strings.Trim(fmt.Sprintf("%s", row), "[]"))
	}
	return strings.Join(rows, "; ")
}

// configureSDK leaves the SDK with no settings but these, which are what a user would export.
func configureSDK(t *testing.T, address, compression string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+address)
	t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", compression)
}

func exporters(t *testing.T, transport string) (logs sdklog.Exporter, spans sdktrace.SpanExporter, metrics sdkmetric.Exporter) {
	var errs [3]error
	if ctx := t.Context(); transport == "grpc" {
		logs, errs[0] = otlploggrpc.New(ctx)
		spans, errs[1] = otlptracegrpc.New(ctx)
		metrics, errs[2] = otlpmetricgrpc.New(ctx)
	} else {
		logs, errs[0] = otlploghttp.New(ctx)
		spans, errs[1] = otlptracehttp.New(ctx)
		metrics, errs[2] = otlpmetrichttp.New(ctx)
	}
	if err := errors.Join(errs[:]...); err != nil {
		t.Fatal(err)
	}
	return logs, spans, metrics
}

func TestOpenTelemetrySDK(t *testing.T) {
	for _, name := range []string{"http none", "http gzip", "grpc none", "grpc gzip"} {
		t.Run(name, func(t *testing.T) {
			s := startVarve(t, "--otlp-grpc-listen", "127.0.0.1:0")
			transport, compression, _ := strings.Cut(name, " ")
			configureSDK(t, map[string]string{"http": s.HTTP, "grpc": s.address("otlp_grpc")}[transport], compression)
			id := instrument(t, transport)
			for sql, want := range map[string]string{
				`SELECT service, host, level, order.id, length(message) FROM logs JOIN (SELECT span_id FROM spans WHERE name = 'charge') s USING (span_id)`: "shop h1 warn 7 5242880",
				`SELECT c.name, c.kind, c.status, c.status_message, c.duration_ms, c.events -> 0 ->> 'name', c.cards, c."attributes.name", p.name
				 FROM spans c JOIN spans p ON c.parent_span_id = p.span_id WHERE c.trace_id = '` + id + `'`: `charge client error declined 1.500001 exception ["a","b"] x checkout`,
				`SELECT name, type, temporality, value, unit, code FROM metrics WHERE value IS NOT NULL ORDER BY 1`:   "open updowncounter cumulative -2  ; orders counter cumulative 3 {order} 200",
				`SELECT count, sum, min, max, buckets FROM metrics WHERE name = 'explicit'`:                           `1000 500500 1 1000 {"10":10,"100":100,"+Inf":1000}`,
				`SELECT abs(sketch_percentile(sketch, 0.9) / 900 - 1) < 0.03 FROM metrics WHERE name = 'exponential'`: "t",
				`SELECT exemplars -> 0 ->> 'trace_id' FROM metrics WHERE name = 'orders'`:                             id,
			} {
				if got := s.answer(t, sql); got != want {
					t.Errorf("%s\n got %s\nwant %s", sql, got, want)
				}
			}
		})
	}
}

// instrument does what a small program would, and returns the id of its trace.
func instrument(t *testing.T, transport string) string {
	logs, spans, metrics := exporters(t, transport)
	source := resource.NewSchemaless(attribute.String("service.name", "shop"), attribute.String("host.name", "h1"))
	loggers := sdklog.NewLoggerProvider(sdklog.WithResource(source), sdklog.WithProcessor(sdklog.NewBatchProcessor(logs)))
	tracers := sdktrace.NewTracerProvider(sdktrace.WithResource(source), sdktrace.WithBatcher(spans))
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithResource(source), sdkmetric.WithReader(sdkmetric.NewPeriodicReader(metrics, sdkmetric.WithInterval(time.Hour))),
		sdkmetric.WithView(sdkmetric.NewView(sdkmetric.Instrument{Name: "exponential"},
			sdkmetric.Stream{Aggregation: sdkmetric.AggregationBase2ExponentialHistogram{MaxSize: 160, MaxScale: 20}})))

	tracer, meter, began := tracers.Tracer("test"), meters.Meter("test"), time.Now()
	ctx, parent := tracer.Start(t.Context(), "checkout")
	ctx, child := tracer.Start(ctx, "charge", trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(began),
		trace.WithAttributes(attribute.StringSlice("cards", []string{"a", "b"}), attribute.String("name", "x")))
	var record log.Record
	record.SetSeverity(log.SeverityWarn)
	record.SetBody(attribute.StringValue(strings.Repeat("long ", 1<<20))) // more than gRPC servers take by default
	record.AddAttributes(attribute.Int("order.id", 7))
	loggers.Logger("test").Emit(ctx, record)

	// Only a bad name makes an error here.
	orders, _ := meter.Int64Counter("orders", metric.WithUnit("{order}"))
	open, _ := meter.Float64UpDownCounter("open")
	explicit, _ := meter.Int64Histogram("explicit", metric.WithExplicitBucketBoundaries(10, 100))
	exponential, _ := meter.Int64Histogram("exponential")
	orders.Add(ctx, 3, metric.WithAttributes(attribute.Int("code", 200)))
	open.Add(ctx, -2)
	for n := range int64(1000) {
		explicit.Record(ctx, n+1)
		exponential.Record(ctx, n+1)
	}
	child.RecordError(errors.New("no funds"))
	child.SetStatus(codes.Error, "declined")
	child.End(trace.WithTimestamp(began.Add(1500001)))
	parent.End()
	if err := errors.Join(loggers.Shutdown(ctx), tracers.Shutdown(ctx), meters.Shutdown(ctx)); err != nil {
		t.Fatal(err)
	}
	return parent.SpanContext().TraceID().String()
}

//go:build integration && linux

package integration

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go"
	"google.golang.org/protobuf/encoding/protowire"
)

const mebibyte = 1 << 20

// eventOf returns a line of JSON of some size.
func eventOf(size int) string { return `{"s":"` + strings.Repeat("x", size-9) + "\"}\n" }

func listOf(format string, n int) string {
	var list []byte
	for i := range n {
		list = fmt.Appendf(list, format, i)
	}
	return string(list)
}

// keep posts events, and counts them if they are acknowledged.
func (c *capped) keep(events string, n int64) string {
	reply := c.post(keptEvents, strings.NewReader(events))
	if strings.HasPrefix(reply, "200") {
		c.stored.Add(n)
	}
	return reply
}

func TestLimitsOfSize(t *testing.T) {
	withCapped(t, func(c *capped) {
		full := strings.Repeat(eventOf(1024), 64<<10)
		c.is("the largest request", c.keep(full, 64<<10), "200")
		c.is("a byte more", c.keep(full+" ", 0), "413.*--max-request-size")
		c.is("far more, unannounced", c.post(keptEvents, repeated(full[:mebibyte], 100)), "413.*--max-request-size")
		c.is("the largest event", c.keep(eventOf(16*mebibyte), 1), "200")
		c.is("a far larger one", c.keep(eventOf(60*mebibyte), 0), "413.*--max-event-size")
		c.is("the longest name", c.keep(`{"`+strings.Repeat("n", 4096)+`":1}`, 1), "200")
		c.is("a far longer one", c.keep(`{"`+strings.Repeat("n", 8*mebibyte)+`":1}`, 0), "413.*--max-name-size")

		ask := func(request string) string { return c.post(queryRoute, strings.NewReader(request)) }
		list := "SELECT 1 IN (0" + strings.Repeat(", 1234567", mebibyte/9-2) + ")"
		c.is("the longest SQL", ask(sqlRequest(list)), "200")
		c.is("longer SQL", ask(sqlRequest(list+list)), "413.*--max-sql-size")
		c.is("far longer SQL", ask(sqlRequest(strings.Repeat(list, 40))), "413.*--max-sql-size")
		params := func(n int) string { return `{"sql":"SELECT $65535","params":[7` + strings.Repeat(",7", n-1) + "]}" }
		c.is("the most parameters", ask(params(65535)), `200.*\[\[7\]\]`)
		c.is("far more", ask(params(8_000_000)), "413.*65535 parameters")

		c.is("the largest headers", c.post("/_bulk", strings.NewReader("{\"index\":{}}\n{}\n"), "A", strings.Repeat("x", 63<<10)), "200")
		for names, want := range map[int]string{498: "HTTP/1.1 200", 5000: "HTTP/1.1 431.*500 headers", 12_000: "HTTP/1.1 431"} {
			reply, _ := io.ReadAll(c.dial(c.HTTP, "GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"+listOf("h%d:\r\n", names)+"\r\n"))
			c.is(fmt.Sprint(names, " headers"), string(reply), want)
		}
	})
}

func TestLimitsOfNumber(t *testing.T) {
	withCapped(t, func(c *capped) {
		c.is("the most events", c.keep(strings.Repeat("{}\n", 4_000_000), 4_000_000), "200")
		c.is("far more", c.keep(strings.Repeat("{}\n", 20_000_000), 0), "413.*--max-request-events")
		c.is("an event of many fields", c.keep("{"+listOf(`"f%d":1,`, 1_000_000)+`"last":2}`, 1), "200")
		c.await("SELECT sum(field('f999999')) FROM kept", "[[1]]")
		c.is("a row of many cells", c.post(keptEvents+"?format=csv&strict", strings.NewReader("a,b\n"+strings.Repeat("1,", 4_000_000))), "4")
		tables := func(n int) string {
			return c.post("/_bulk", strings.NewReader(listOf("{\"index\":{\"_index\":\"t%d\"}}\n{}\n", n)))
		}
		c.is("the most tables", tables(1000), `200.*"errors":false`)
		c.is("far more tables", tables(100_000), "413.*1000 tables")
	})
}

// nestedLog returns a request of OTLP whose log's body is arrays in arrays. It is built from its end.
func nestedLog(depth int) []byte {
	var backward []byte
	wrap := func(fields ...protowire.Number) {
		for _, field := range fields {
			head := protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.BytesType), uint64(len(backward)))
			slices.Reverse(head)
			backward = append(backward, head...)
		}
	}
	for range depth {
		wrap(1, 5)
	}
	wrap(5, 2, 2, 1)
	slices.Reverse(backward)
	return backward
}

func TestLimitsOfDepth(t *testing.T) {
	withCapped(t, func(c *capped) {
		arrays := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
		deep := `{"a":` + arrays(1_000_000) + "}"
		c.is("the deepest event", c.keep(`{"a":`+arrays(127)+"}", 1), "200")
		c.is("far deeper arrays", c.keep(deep, 0), "400.*--max-nesting")
		c.is("far deeper objects", c.keep(strings.Repeat(`{"":`, 1_000_000)+"1"+strings.Repeat("}", 1_000_000), 0), "400.*--max-nesting")
		for path, body := range map[string]string{
			"/_bulk":   "{\"index\":{}}\n" + deep + "\n",
			"/v1/logs": `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":` + strings.Repeat(`{"arrayValue":{"values":[`, 200_000) + strings.Repeat("]}}", 200_000) + "}]}]}]}",
			queryRoute: `{"sql":"SELECT $1","params":[` + deep + "]}",
		} {
			c.is(path, c.post(path, strings.NewReader(body), "Content-Type", "application/json"), `[24].*(nest|depth)`)
		}
		// These protocols cannot refuse one event, so it is kept as text.
		c.is("Splunk's", c.post("/services/collector", strings.NewReader(`{"event":`+deep+"}")), "200")
		c.is("Datadog's", c.post("/api/v2/logs", strings.NewReader("["+deep+"]"), "Content-Type", "application/json"), "202")
		c.await("SELECT count(*) FROM logs WHERE _error LIKE '%--max-nesting%'", "[[2]]")
		c.is("deep protobuf", c.export(nestedLog(100), ""), "grpc 0")
		c.is("far deeper protobuf", c.post("/v1/logs", bytes.NewReader(nestedLog(1_000_000))), "[24].*nest")
		c.is("deep SQL", c.post(queryRoute, strings.NewReader(sqlRequest("SELECT "+strings.Repeat("(", 400_000)+"1"+strings.Repeat(")", 400_000)))), "400.*--max-nesting")
	})
}

// zstdOf returns a frame with a window of 2^log bytes, which holds some mebibytes of line feeds in 32 bytes each.
func zstdOf(log byte, mebibytes int) []byte {
	frame := append([]byte{0x28, 0xb5, 0x2f, 0xfd, 0, (log - 10) << 3}, bytes.Repeat([]byte{0x02, 0x00, 0x10, '\n'}, 8*mebibytes)...)
	frame[len(frame)-4] |= 1 // the last block
	return frame
}

// expanding returns a gibibyte of line feeds in each compression but snappy, which can hold only 21 times its size.
func expanding(c *capped) map[string][]byte {
	feeds := bytes.Repeat([]byte("\n"), mebibyte)
	var member, block bytes.Buffer
	gzipped := gzip.NewWriter(&member)
	deflated, _ := flate.NewWriter(&block, flate.BestCompression) // only the level can be wrong
	_, err := io.MultiWriter(gzipped, deflated).Write(feeds)
	c.must(errors.Join(err, gzipped.Close(), deflated.Flush()))
	return map[string][]byte{
		"gzip": bytes.Repeat(member.Bytes(), 1024), "deflate": bytes.Repeat(block.Bytes(), 1024), "zstd": zstdOf(27, 1024),
		"snappy": snappy.Encode(nil, bytes.Repeat(feeds, 100)),
	}
}

// expandingParquet returns a file whose rows are a gibibyte, and all the same.
func expandingParquet(c *capped) []byte {
	type row struct {
		S string `parquet:"s,dict,zstd"`
	}
	var file bytes.Buffer
	c.must(parquet.Write(&file, slices.Repeat([]row{{strings.Repeat("x", 16<<10)}}, 64<<10)))
	return file.Bytes()
}

func TestLimitsOfCompression(t *testing.T) {
	withCapped(t, func(c *capped) {
		bodies := expanding(c)
		for coding, body := range bodies {
			c.is(coding, c.post(keptEvents, bytes.NewReader(body), "Content-Encoding", coding), "413.*--max-request-size")
			if coding != "snappy" {
				c.is(coding+" over gRPC", c.export(body, coding), "grpc 8 .*--max-request-size")
			}
		}
		for _, path := range []string{
			"/_bulk", "/i/_doc", "/loki/api/v1/push", "/api/v2/logs", "/services/collector", "/services/collector/raw", "/v1/logs", "/v1/traces", "/v1/metrics", "/api/v1/write",
		} {
			c.is(path, c.post(path, bytes.NewReader(bodies["zstd"]), "Content-Encoding", "zstd"), "413.*--max-request-size")
		}
		c.is("the largest window", c.post(keptEvents, bytes.NewReader(zstdOf(27, 1))), "200")
		c.is("a far larger one", c.post(keptEvents, bytes.NewReader(zstdOf(40, 1))), "400.*window")
		c.is("snappy that claims 4 GiB", c.post("/api/v1/write", bytes.NewReader(binary.AppendUvarint(nil, 1<<32-1))), "413.*--max-request-size")
		c.is("Parquet", c.post(keptEvents, bytes.NewReader(expandingParquet(c))), "413.*--max-request-size")
	})
}

func TestLimitsOfStreams(t *testing.T) {
	withCapped(t, func(c *capped) {
		filler := strings.Repeat("x", mebibyte)
		for _, start := range []string{"<13>", "999999999 <13>"} {
			conn := c.dial(c.address("syslog"), start)
			_, err := io.Copy(conn, repeated(filler, 600))
			c.must(errors.Join(err, conn.Close()))
		}
		c.await("SELECT count(*), max(length(message)) <= 256 * 1024 FROM logs WHERE _error LIKE '%--max-syslog-size%'", "[[2,true]]")

		const text, binaryHead = "COPY kept (s) FROM STDIN", "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01"
		c.is("the largest row", c.copyFrom(text, repeated(filler[:mebibyte-1], 16)), "COPY 1$")
		c.stored.Add(1)
		c.is("a row without end", c.copyFrom(text, repeated(filler, 600)), ".*--max-event-size")
		c.is("a quote without end", c.copyFrom(text+" CSV", io.MultiReader(strings.NewReader(`"`), repeated(filler+"\n", 600))), ".*--max-event-size")
		c.is("a value that claims 2 GiB", c.copyFrom(text+" BINARY", strings.NewReader(binaryHead+"\x7f\xff\xff\xff")), ".*--max-event-size")
		_, err := c.connect(c).Exec(c.Context(), "SELECT $1::text", strings.Repeat(filler, 65))
		c.is("a large message", fmt.Sprint(err), ".*--max-request-size")
	})
}

// In each of these the requests together are several times --memory. Those that there is no room for are told to come back.
func TestLimitsOfManyAtOnce(t *testing.T) {
	const busy = "503.*try again"
	for name, test := range map[string]func(c *capped){
		"writes": func(c *capped) {
			events := strings.Repeat(eventOf(4096), 8<<10)
			together(40, func(int) { c.is("a write", c.keep(events, 8<<10), "200|"+busy) })
		},
		"compressed writes": func(c *capped) {
			bodies := expanding(c)
			kinds := [][]byte{bodies["gzip"], bodies["zstd"], expandingParquet(c)}
			together(24, func(i int) { c.is("a write", c.post(keptEvents, bytes.NewReader(kinds[i%len(kinds)])), "413|"+busy) })
		},
		"large windows": func(c *capped) {
			together(30, func(int) { c.is("a write", c.post(keptEvents, bytes.NewReader(zstdOf(27, 1))), "200|"+busy) })
		},
		"queries": func(c *capped) {
			kinds := []string{sqlRequest("SELECT 1 IN (0" + strings.Repeat(",1", 75_000) + ")"), `{"sql":"SELECT length($1)","params":["` + strings.Repeat("x", 4*mebibyte) + `"]}`}
			together(30, func(i int) { c.is("a query", c.post(queryRoute, strings.NewReader(kinds[i%len(kinds)])), "200|"+busy) })
		},
		"COPY": func(c *capped) {
			row := strings.Repeat("x", 15*mebibyte)
			together(40, func(int) {
				tag := c.copyFrom("COPY kept (s) FROM STDIN", strings.NewReader(row))
				if c.is("a COPY", tag, "COPY 1$|.*try again"); tag == "COPY 1" {
					c.stored.Add(1)
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withCapped(t, test)
		})
	}
}

func hangUp(conns []net.Conn) {
	for _, conn := range conns {
		_ = conn.Close()
	}
}

func TestLimitsOfConnections(t *testing.T) {
	const many, most = 3000, 1024
	withCapped(t, func(c *capped) {
		flood := func(n int, address, first string) (conns []net.Conn) {
			for range n {
				conns = append(conns, c.dial(address, first))
			}
			return conns
		}
		// count closes the connections, after reading from each up to one of some texts, or to its end.
		count := func(conns []net.Conn, texts ...string) map[string]int {
			counts := map[string]int{}
			for _, conn := range conns {
				var heard []byte
				found := -1
				for part, err := make([]byte, 1024), error(nil); found < 0 && err == nil; {
					var n int
					n, err = conn.Read(part)
					heard = append(heard, part[:n]...)
					found = slices.IndexFunc(texts, func(text string) bool { return bytes.Contains(heard, []byte(text)) })
				}
				counts[append([]string{"closed"}, texts...)[found+1]]++
			}
			hangUp(conns)
			return counts
		}

		// Each of these awaits its body, and so stays for a minute.
		waiting := "POST /api/v1/query HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 9\r\nA: " + strings.Repeat("x", 8<<10) + "\r\n\r\n"
		if got := count(flood(many, c.HTTP, waiting), "100 Continue", "--max-http-connections"); got["100 Continue"] > most || got["100 Continue"] < most/2 || got["--max-http-connections"] == 0 {
			c.Errorf("HTTP: %v", got)
		}
		c.write()

		const preface, settings = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
		if got := count(flood(many, c.address("otlp_grpc"), preface+settings), "\x04\x01\x00\x00\x00\x00"); got["closed"] < many-most-64 || got["closed"] > many-most {
			c.Errorf("gRPC: %v", got)
		}
		c.eventually("grpc 0", func() string { return c.export(nestedLog(1), "") })

		const ready = "Z\x00\x00\x00\x05I"
		if got := count(flood(many, c.Postgres, "\x00\x00\x00\x10\x00\x03\x00\x00user\x00u\x00\x00"), ready, "--max-connections"); got[ready] != 256 || got["--max-connections"] != many-256 {
			c.Errorf("PostgreSQL: %v", got)
		}
		c.eventually("COPY 0", func() string { return c.copyFrom("COPY kept (s) FROM STDIN", strings.NewReader("")) })

		senders := flood(many, c.address("syslog"), "<13>hello\n")
		c.eventually(fmt.Sprintf(`varve_syslog_refused_connections_total{listener="plain"} %d`, many-most), c.metrics)
		c.await("SELECT count(*) FROM logs WHERE message = 'hello'", fmt.Sprintf("[[%d]]", most))
		hangUp(senders)
	})
}

func (c *capped) metrics() string { return string(c.api.Do("GET", "/metrics", nil).Body) }

func TestLimitsOfClientsThatNeverRead(t *testing.T) {
	withCapped(t, func(c *capped) {
		const endless = "SELECT n, repeat('x', 200) FROM generate_series(1, 1000000000) n"
		request := sqlRequest(endless)
		var deaf []net.Conn
		for range 35 {
			deaf = append(deaf,
				c.dial(c.HTTP, fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", queryRoute, len(request), request)),
				c.dial(c.Postgres, "\x00\x00\x00\x10\x00\x03\x00\x00user\x00u\x00\x00Q"+string(binary.BigEndian.AppendUint32(nil, uint32(len(endless)+5)))+endless+"\x00"))
		}
		c.eventually("varve_queries_running 64\n", c.metrics)
		c.write()
		hangUp(deaf)
		c.eventually("varve_queries_running 0\n", c.metrics)

		for range 100 {
			defer c.dial(c.HTTP, "GET /api/v1/tables/kept/tail HTTP/1.1\r\nHost: localhost\r\n\r\n").Close() //nolint:errcheck // it is never read
		}
		c.eventually("varve_tails 100\n", c.metrics)
		c.is("one more tail", string(c.api.Do("GET", "/api/v1/tables/kept/tail", nil).Body), ".*--max-tails")
		c.is("a write under them", c.keep(strings.Repeat(eventOf(1024), 8<<10), 8<<10), "200")
		// Each tail sets those aside on disk, and then waits for its client.
		c.eventually("true", func() string {
			spilled, _ := strconv.ParseFloat(regexp.MustCompile(`(?m)^varve_spilled_bytes_total (.*)`).FindStringSubmatch(c.metrics())[1], 64)
			return fmt.Sprint(spilled, spilled > 99*7*mebibyte)
		})
	})
}

func TestLimitsOfCostlyQueries(t *testing.T) {
	withCapped(t, func(c *capped) {
		for sql, want := range map[string]string{
			"SELECT repeat('a', 100000) || 'b' ~ '^(a+)+$'":                                                                                                 `200.*\[\[false\]\]`,
			"SELECT 'a' ~ '((a{1000}){1000}){1000}'":                                                                                                        "400.*invalid_pattern",
			"SELECT repeat('ab', 500) LIKE repeat('%a', 400) || '%c'":                                                                                       `200.*\[\[false\]\]`,
			"SELECT count(*) FROM generate_series(1, 1000000) n WHERE repeat('ab', 500) || n ~ '(.*a){400}c'":                                               "400.*--max-query-time",
			"SELECT count(*) FROM generate_series(1, 1000000) a, generate_series(1, 1000000) b WHERE a + b = 0":                                             "400.*--max-query-time",
			"SELECT a, b FROM generate_series(1, 100000) a JOIN generate_series(1, 100000) b ON a % 2 = b % 2 ORDER BY md5(a || '' || b) OFFSET 9000000000": "400.*--max-(query-time|spill-size)",
		} {
			began := time.Now()
			c.is(sql, c.post(queryRoute, strings.NewReader(sqlRequest(sql))), want)
			if took := time.Since(began); took > 30*time.Second { // unchecked, each would take many minutes
				c.Errorf("%s went on for %v", sql, took)
			}
		}
	}, "--max-query-time", "2s")
}

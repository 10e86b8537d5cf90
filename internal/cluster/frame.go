package cluster

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/varve-db/varve/internal/column"
)

// A call is one HTTP/2 request, POST /v{Protocol}/{procedure}, inside TLS 1.3. Its body is the procedure's request, and the reply is frames:
//
//	frame:  kind (1) | length (4, little-endian) | payload
//	beat    how many other calls the node is answering, as a uvarint; at once, and then four times a second
//	data    the procedure's own
//	done    empty; the reply is whole
//	failed  the error, as JSON; the reply ends
//
// A reply that ends in any other way is lost, whatever HTTP says of it.
const (
	beatFrame byte = iota + 1
	dataFrame
	doneFrame
	failedFrame
)

const (
	frameHeader = 5
	// maxFrame is above the largest state of an aggregate for one group, which is the most that is not divided.
	maxFrame = 3 << 29
	// maxRequest is room for the records of half a million fragments.
	maxRequest = 256 << 20
	// Heartbeat is how often a node that is working on a call says so.
	Heartbeat = 250 * time.Millisecond
)

// The procedures that every node has.
const pingProcedure, refreshProcedure = "ping", "refresh"

func pathOf(procedure string) string { return fmt.Sprintf("/v%d/%s", Protocol, procedure) }

func onlyHTTP2() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetHTTP2(true)
	return protocols
}

// http2 has each end close a connection whose other end has gone silent. That is how a reader learns that a root is frozen or cut off.
func (c *Cluster) http2() *http.HTTP2Config {
	return &http.HTTP2Config{SendPingTimeout: 2 * c.config.Patience, PingTimeout: 2 * c.config.Patience, MaxReceiveBufferPerStream: 1 << 20}
}

func writeFrame(w io.Writer, kind byte, payload []byte) error {
	if len(payload) > maxFrame {
		return fmt.Errorf("a frame of %d bytes is too large to send", len(payload))
	}
	_, err := w.Write(binary.LittleEndian.AppendUint32([]byte{kind}, uint32(len(payload))))
	if err == nil {
		_, err = w.Write(payload)
	}
	return err
}

// readFrame reuses the memory of buffer.
func readFrame(r io.Reader, buffer []byte) (kind byte, payload []byte, err error) {
	header := column.Resize(buffer, frameHeader)
	if _, err := io.ReadFull(r, header); err != nil {
		return 0, nil, err
	}
	kind, size := header[0], binary.LittleEndian.Uint32(header[1:])
	if kind < beatFrame || kind > failedFrame || size > maxFrame {
		return 0, nil, fmt.Errorf("a frame has kind %d and %d bytes", kind, size)
	}
	payload = column.Resize(header, int(size))
	_, err = io.ReadFull(r, payload)
	return kind, payload, err
}

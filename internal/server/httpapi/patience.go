package httpapi

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/varve-db/varve/internal/fault"
)

// A request holds memory until its body has come, and a query its place until its result has gone. So neither may take for ever.
const (
	// patience is how long a client may leave a request unsent, or replyPart of a reply unread.
	patience  = time.Minute
	replyPart = 1 << 20
	// leastRate is the bytes a second at which a body must come, so that a byte now and then does not keep it alive.
	leastRate = 4 << 10
)

// A patientBody is a request's body that fails if the client stalls. Only the time in Read counts against the client.
type patientBody struct {
	io.Reader
	header  http.Header
	control *http.ResponseController
	left    time.Duration
}

func bodyOf(w http.ResponseWriter, r *http.Request) io.Reader {
	return &patientBody{r.Body, r.Header, http.NewResponseController(w), patience}
}

func (b *patientBody) Read(p []byte) (int, error) {
	delete(b.header, "Expect") // reading tells the client to send it all, and so a refusal must now wait for the rest
	began := time.Now()
	if err := b.control.SetReadDeadline(began.Add(b.left)); err != nil {
		return 0, err
	}
	n, err := b.Reader.Read(p)
	b.left = min(b.left-time.Since(began)+time.Duration(n)*time.Second/leastRate, patience)
	if errors.Is(err, io.EOF) {
		_ = b.control.SetReadDeadline(time.Time{}) // or the server would take a long query for a client that has gone
	} else if errors.Is(err, os.ErrDeadlineExceeded) { // which is not the data's fault, and so must be a reply that shippers retry
		err = fault.Canceled.New("stalled", "the request's body paused for %v, or came at less than %d bytes a second; send it again", patience, leastRate)
	}
	return n, err
}

// isStalled reports whether reading a body failed for want of it.
func isStalled(err error) bool { return fault.Is(err, fault.Canceled) }

// drain reads the rest of a refused request for as long as it keeps coming, within bounds. Many clients read no reply until they have sent all.
func drain(w http.ResponseWriter, r *http.Request) {
	const most, part, longestPause = 256 << 20, 32 << 10, 5 * time.Second
	control, began := http.NewResponseController(w), time.Now()
	for left := most; left > 0 && time.Since(began) < patience && control.SetReadDeadline(time.Now().Add(longestPause)) == nil; left -= part {
		if _, err := io.CopyN(io.Discard, r.Body, part); err != nil {
			return
		}
	}
}

func awaitReader(w http.ResponseWriter) error {
	return http.NewResponseController(w).SetWriteDeadline(time.Now().Add(patience))
}

func write(w http.ResponseWriter, body []byte) error {
	for more := true; more; more = len(body) > 0 {
		part := body[:min(len(body), replyPart)]
		err := awaitReader(w)
		if body = body[len(part):]; err == nil {
			_, err = w.Write(part)
		}
		if err != nil {
			return fault.Canceled.New("canceled", "the client stopped reading: %v", err)
		}
	}
	return nil
}

// A patientWriter is write for code that takes a writer.
type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(p []byte) (int, error) { return len(p), write(w.ResponseWriter, p) }

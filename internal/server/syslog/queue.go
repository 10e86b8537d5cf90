package syslog

import (
	"encoding/binary"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/syslogevents"
)

const (
	// A batch takes messages until it has batchSize bytes. One is filled while another is written.
	batchSize = 4 << 20
	// linger is how long a batch waits for more messages, so that a trickle does not make a commit of each.
	linger = 100 * time.Millisecond
)

// A flaw is what went wrong with a message's frame.
type flaw byte

const (
	sound flaw = iota
	tooLong
	cutOff
)

var problems = [...]string{tooLong: "the message was cut at --max-syslog-size", cutOff: "the connection ended inside the message"}

// A batch is the body of a request. A message's first bytes cannot be taken for those of gzip or zstd:
//
//	flaw:1  n:1  sender:n  time:8  size:4  text:size
type batch []byte

func (b batch) append(sender string, time int64, text []byte, f flaw) batch {
	b = append(append(b, byte(f), byte(len(sender))), sender...)
	b = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(b, uint64(time)), uint32(len(text)))
	return append(b, text...)
}

func (b batch) first() (m syslogevents.Received, rest batch) {
	m.Problem, m.Sender, b = problems[b[0]], b[2:2+int(b[1])], b[2+int(b[1]):]
	end := 12 + int(binary.LittleEndian.Uint32(b[8:]))
	m.Time, m.Text = int64(binary.LittleEndian.Uint64(b)), b[12:end]
	return m, b[end:]
}

// count returns the number of messages, and the offset of one near the middle.
func (b batch) count() (n, middle int) {
	for rest := b; len(rest) > 0; n++ {
		if at := len(b) - len(rest); middle == 0 || at <= len(b)/2 {
			middle = at
		}
		_, rest = rest.first()
	}
	return n, middle
}

func decode(data []byte, tables event.Tables) error {
	b, err := tables.Table("")
	if err != nil {
		return err
	}
	r := syslogevents.NewReader(b)
	for rest := batch(data); len(rest) > 0 && err == nil; {
		var m syslogevents.Received
		offset := len(data) - len(rest)
		m, rest = rest.first()
		err = r.Add(m, offset)
	}
	return err
}

// A queue holds the batch that is being filled.
type queue struct {
	now func() time.Time

	mu      sync.Mutex
	changed sync.Cond // when the batch gets its first message, fills or is taken, and when the queue closes
	filling batch
	closed  bool
}

func newQueue(now func() time.Time) *queue {
	q := &queue{now: now}
	q.changed.L = &q.mu
	return q
}

// put adds a message, once there is room.
func (q *queue) put(sender string, text []byte, f flaw) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.filling) >= batchSize {
		q.changed.Wait()
	}
	q.add(sender, text, f)
}

// offer adds a message if there is room now.
func (q *queue) offer(sender string, text []byte, f flaw) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	room := len(q.filling) < batchSize
	if room {
		q.add(sender, text, f)
	}
	return room
}

func (q *queue) add(sender string, text []byte, f flaw) {
	first := len(q.filling) == 0
	if q.filling = q.filling.append(sender, q.now().UnixNano(), text, f); first || len(q.filling) >= batchSize {
		q.changed.Broadcast()
	}
}

// close says that no more messages will come.
func (q *queue) close() { q.set(&q.closed) }

func (q *queue) set(flag *bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	*flag = true
	q.changed.Broadcast()
}

// take waits for a batch, and leaves the memory of the last one in its place. An empty batch is the end.
func (q *queue) take(last batch) batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.filling) == 0 && !q.closed {
		q.filling, last = nil, nil // or each tenant would keep the memory of its largest burst for good
		q.changed.Wait()
	}
	due := false
	defer time.AfterFunc(linger, func() { q.set(&due) }).Stop()
	for !due && len(q.filling) < batchSize/4 && !q.closed {
		q.changed.Wait()
	}
	taken := q.filling
	q.filling = last[:0]
	q.changed.Broadcast()
	return taken
}

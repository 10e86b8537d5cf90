// Package containerlog reads the files in which container runtimes keep what a program prints: CRI's and Docker's.
// Both cut a long line into pieces, between which lines of the other stream may come.
package containerlog

import (
	"github.com/varve-db/varve/internal/intake/lines"
)

// patience is how many other lines of the file an unfinished line waits for its next piece. Its program may have died.
const patience = 1000

// A piece is one line of the file.
type piece struct {
	line       []byte
	start      int
	text       []byte // as the file spells it, without its line feed
	stream     int    // 0 or 1, or else stray
	unfinished bool
}

const stray = -1

var streams = [...][]byte{[]byte("stdout"), []byte("stderr")}

// A joined is a line as the program printed it.
type joined struct {
	piece // the first, with the text of all
	end   int

	waiting bool
	waited  int
	buffer  []byte
}

// join visits each line of the program once it is whole, and each stray line of the file.
// It returns the last offset at which no line was waiting for a piece.
func join(text []byte, read func(line []byte) piece, visit func(*joined) error) (settled int, err error) {
	var open [len(streams)]joined
	var single joined
	flush := func(j *joined) {
		if j.waiting = false; err == nil {
			err = visit(j)
		}
	}
	for start, line := range lines.All(text) {
		if err != nil {
			return 0, err
		} else if !open[0].waiting && !open[1].waiting {
			settled = start
		}
		p := read(line)
		p.line, p.start = line, start
		for stream := range open {
			if j := &open[stream]; j.waiting && stream != p.stream {
				if j.waited++; j.waited > patience {
					flush(j)
				}
			}
		}
		if p.stream == stray || !p.unfinished && !open[p.stream].waiting {
			single.piece, single.end = p, start+len(line)
			flush(&single)
			continue
		}
		j := &open[p.stream]
		if !j.waiting {
			j.piece, j.buffer, j.waiting = p, j.buffer[:0], true
		}
		j.buffer = append(j.buffer, p.text...)
		if j.text, j.end, j.waited = j.buffer, start+len(line), 0; !p.unfinished {
			flush(j)
		}
	}
	if !open[0].waiting && !open[1].waiting {
		settled = len(text)
	}
	for stream := range open {
		if open[stream].waiting {
			flush(&open[stream])
		}
	}
	return settled, err
}

func cut(text []byte, read func(line []byte) piece) int {
	settled, _ := join(lines.Whole(text), read, func(*joined) error { return nil })
	return settled
}

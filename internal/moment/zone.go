package moment

import (
	"strings"
	"time"
	_ "time/tzdata" // so that zones work on a machine that has none installed

	"github.com/varve-db/varve/internal/fault"
)

// Zone returns the time zone with an IANA name, or with an offset east of UTC such as +02:00.
func Zone(name string) (*time.Location, error) {
	s := scanner{text: []byte(name)}
	if offset, ok := s.offset(); ok && s.done() {
		if offset == 0 {
			return time.UTC, nil
		}
		return time.FixedZone(name, int(offset)), nil
	}
	if name != "" && !strings.EqualFold(name, "local") {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
	}
	return nil, fault.Invalid.New("unknown_time_zone", "no time zone %s; use a name such as Europe/Berlin", fault.Quote(name))
}

package moment

import (
	"slices"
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

// abbreviations are those that name one offset wherever they are in use, in minutes east of UTC. The American ones are as in mail.
var abbreviations = map[string]int64{
	"WET": 0, "WEST": 60, "CET": 60, "CEST": 120, "MEZ": 60, "MESZ": 120, "EET": 120, "EEST": 180, "MSK": 180,
	"EST": -300, "EDT": -240, "CDT": -300, "MST": -420, "MDT": -360, "PST": -480, "PDT": -420, "AKST": -540, "AKDT": -480, "HST": -600,
	"NST": -210, "NDT": -150, "BRT": -180, "ART": -180, "WAT": 60, "CAT": 120, "SAST": 120, "EAT": 180,
	"PKT": 300, "ICT": 420, "WIB": 420, "HKT": 480, "SGT": 480, "PHT": 480, "JST": 540, "KST": 540,
	"AWST": 480, "ACST": 570, "ACDT": 630, "AEST": 600, "AEDT": 660, "NZST": 720, "NZDT": 780,
}

// shared are the abbreviations that several zones use: CST is in Chicago and in China, and IST in India, Israel and Ireland.
var shared = []string{"CST", "IST", "BST", "AST", "ADT", "SST"}

// abbreviation reads a zone's abbreviation, if one comes next.
func (s *scanner) abbreviation() []byte {
	end := s.at
	for end < len(s.text) && s.text[end]-'A' < 26 {
		end++
	}
	name := s.text[s.at:end]
	if _, known := abbreviations[string(name)]; !known && !slices.Contains(shared, string(name)) {
		return nil
	}
	s.at = end
	return name
}

// offsetOf returns what an abbreviation means in some year: what it does in the Parser's zone, if that uses it.
func (p *Parser) offsetOf(name []byte, year int64) (seconds int64, ok bool) {
	for month := time.January; p.Zone != nil && month <= time.July; month += 6 {
		if own, offset := time.Date(int(year), month, 1, 0, 0, 0, 0, p.Zone).Zone(); own == string(name) {
			return int64(offset), true
		}
	}
	minutes, ok := abbreviations[string(name)]
	p.ZoneUnclear = p.ZoneUnclear || !ok
	return 60 * minutes, ok
}

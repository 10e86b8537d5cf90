package demo

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// The shop's story: a release of payments in one region shrinks its pool of database
// connections, checkouts there time out and are tried again, and the release is rolled back.
const (
	incidentAgo    = 3 * time.Hour
	incidentLength = 25 * time.Minute
	badRegion      = "eu-west"
	badVersion     = "2.14.0"
	// A shopper tries a failed checkout this often in all, and payments asks as often for a connection.
	attempts = 3
)

var regions = []string{"us-east", "us-east", "us-west", badRegion, badRegion, "ap-south"}

// A call is what one service does for a request: its calls of others, then its statement, if it has a database, and then its own work.
type call struct {
	service, version, method, route string
	millis                          float64
	message                         func(r *rand.Rand) string
	statement                       string
	calls                           []*call
}

func says(format string, limits ...int) func(*rand.Rand) string {
	return func(r *rand.Rand) string {
		var numbers []any
		for _, limit := range limits {
			numbers = append(numbers, 1+r.IntN(limit))
		}
		return fmt.Sprintf(format, numbers...)
	}
}

var (
	session  = &call{"auth", "1.9.3", "GET", "/session", 3, says("session refreshed, expires in %d minutes", 60), "", nil}
	login    = &call{"auth", "1.9.3", "POST", "/login", 60, says("login accepted from 203.0.113.%d", 254), "", nil}
	product  = &call{"catalog", "5.2.1", "GET", "/products/:id", 12, says("served product %d with %d reviews", 90000, 300), "", nil}
	search   = &call{"search", "3.0.7", "GET", "/search", 45, says("query matched %d products in %d shards", 2000, 8), "", []*call{product}}
	addItem  = &call{"cart", "4.4.0", "POST", "/cart/items", 18, says("added product %d to cart, now %d items", 90000, 9), "", []*call{session, product}}
	reserve  = &call{"inventory", "2.1.5", "POST", "/reservations", 25, says("reserved %d units in warehouse %d", 5, 12), "UPDATE stock", nil}
	charge   = &call{"payments", "2.13.2", "POST", "/charges", 220, says("charge authorized for %d.%02d EUR", 400, 99), "INSERT charges", nil}
	checkout = &call{"checkout", "7.8.1", "POST", "/checkout", 40, says("order %d placed", 9000000), "", []*call{session, reserve, charge}}

	// A visit is one trace. The common ones are listed more than once.
	visits = []*call{product, product, product, search, search, login, addItem, addItem, checkout, checkout}
)

// A shop writes the logs and spans of a small online shop.
type shop struct {
	random   *rand.Rand
	incident time.Time
}

// between returns what the visits that began in a stretch of time left behind.
func (s *shop) between(from, to time.Time) *records {
	out := new(records)
	for at := from; ; {
		hour := float64(at.Unix()%86400) / 3600
		perSecond := 0.8 - 0.25*math.Cos((hour-3)/24*2*math.Pi)
		if at = at.Add(time.Duration(s.random.ExpFloat64() / perSecond * float64(time.Second))); !at.Before(to) {
			break
		}
		s.visit(out, at.Truncate(time.Microsecond).UTC())
	}
	for _, release := range []struct {
		at               time.Time
		version, message string
	}{
		{s.incident, badVersion, "deployed " + badVersion + ": db.pool.max_connections changed from 50 to 5"},
		{s.incident.Add(incidentLength), charge.version, "rolled back to " + charge.version},
	} {
		if !release.at.Before(from) && release.at.Before(to) {
			where := origin{Service: charge.service, Region: badRegion, Host: "payments-" + badRegion + "-1", Version: release.version}
			out.logs = append(out.logs, logLine{Timestamp: release.at.UTC(), Level: "info", Message: release.message, origin: where})
		}
	}
	return out
}

func (s *shop) visit(out *records, at time.Time) {
	r := s.random
	t := trace{shop: s, out: out, region: regions[r.IntN(len(regions))], user: 1000 + int(math.Pow(50000, r.Float64())), now: at}
	first := visits[r.IntN(len(visits))]
	for range attempts {
		t.id = fmt.Sprintf("%016x%016x", r.Uint64(), r.Uint64())
		if status := t.serve(first, ""); status != statusBadGateway {
			return
		}
		t.spend(4000)
	}
}

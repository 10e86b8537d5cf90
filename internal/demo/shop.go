package demo

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// The shop's story: a release of payments in one region shrinks its pool of database
// connections, checkouts there time out, and the release is rolled back.
const (
	incidentAgo    = 3 * time.Hour
	incidentLength = 25 * time.Minute
	badRegion      = "eu-west"
	badVersion     = "2.14.0"
)

var regions = []string{"us-east", "us-east", "us-west", badRegion, badRegion, "ap-south"}

// A call is what one service does for a request.
type call struct {
	service, version, method, route string
	millis                          float64
	message                         func(r *rand.Rand) string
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
	session  = call{"auth", "1.9.3", "GET", "/session", 3, says("session refreshed, expires in %d minutes", 60)}
	login    = call{"auth", "1.9.3", "POST", "/login", 60, says("login accepted from 203.0.113.%d", 254)}
	product  = call{"catalog", "5.2.1", "GET", "/products/:id", 12, says("served product %d with %d reviews", 90000, 300)}
	search   = call{"search", "3.0.7", "GET", "/search", 45, says("query matched %d products in %d shards", 2000, 8)}
	addItem  = call{"cart", "4.4.0", "POST", "/cart/items", 18, says("added product %d to cart, now %d items", 90000, 9)}
	reserve  = call{"inventory", "2.1.5", "POST", "/reservations", 25, says("reserved %d units in warehouse %d", 5, 12)}
	charge   = call{"payments", "2.13.2", "POST", "/charges", 220, says("charge authorized for %d.%02d EUR", 400, 99)}
	checkout = call{"checkout", "7.8.1", "POST", "/checkout", 40, says("order %d placed", 9000000)}

	// A visit is the calls of one trace, innermost first. The common ones are listed more than once.
	visits = [][]call{
		{session, product}, {session, product}, {product}, {product}, {search}, {session, search, product},
		{login}, {product, addItem}, {session, reserve, charge, checkout}, {session, reserve, charge, checkout},
	}
)

type logLine struct {
	Timestamp time.Time `json:"timestamp"`
	Level     string    `json:"level"`
	Service   string    `json:"service"`
	Message   string    `json:"message"`
	Region    string    `json:"region"`
	Host      string    `json:"host"`
	Version   string    `json:"version"`
	HTTP      struct {
		Method string `json:"method"`
		Route  string `json:"route"`
		Status int    `json:"status"`
	} `json:"http,omitzero"`
	Millis  float64 `json:"duration_ms,omitempty"`
	UserID  int     `json:"user_id,omitempty"`
	TraceID string  `json:"trace_id,omitempty"`
}

// A shop writes the logs of a small online shop.
type shop struct {
	random   *rand.Rand
	incident time.Time
}

// logs returns, as NDJSON, the logs of a stretch of time.
func (s *shop) logs(from, to time.Time) []byte {
	var lines []logLine
	for at := from; ; {
		hour := float64(at.Unix()%86400) / 3600
		perSecond := 1.2 - 0.7*math.Cos((hour-3)/24*2*math.Pi)
		if at = at.Add(time.Duration(s.random.ExpFloat64() / perSecond * float64(time.Second))); !at.Before(to) {
			break
		}
		lines = s.visit(lines, at.Truncate(time.Microsecond))
	}
	for _, release := range []struct {
		at               time.Time
		version, message string
	}{
		{s.incident, badVersion, "deployed " + badVersion + ": db.pool.max_connections changed from 50 to 5"},
		{s.incident.Add(incidentLength), charge.version, "rolled back to " + charge.version},
	} {
		if !release.at.Before(from) && release.at.Before(to) {
			lines = append(lines, logLine{Timestamp: release.at.UTC(), Level: "info", Service: charge.service, Message: release.message,
				Region: badRegion, Host: "payments-" + badRegion + "-1", Version: release.version})
		}
	}
	var data []byte
	for _, line := range lines {
		encoded, _ := json.Marshal(line) // its fields all have a JSON form
		data = append(append(data, encoded...), '\n')
	}
	return data
}

func (s *shop) visit(lines []logLine, at time.Time) []logLine {
	r := s.random
	region, user, trace := regions[r.IntN(len(regions))], 1000+int(math.Pow(50000, r.Float64())), fmt.Sprintf("%016x%016x", r.Uint64(), r.Uint64())
	troubled := region == badRegion && !at.Before(s.incident) && at.Before(s.incident.Add(incidentLength))
	var failure *logLine
	for _, c := range visits[r.IntN(len(visits))] {
		line := logLine{
			Timestamp: at.UTC(), Level: "info", Service: c.service, Message: c.message(r), Region: region, Version: c.version,
			Host: fmt.Sprintf("%s-%s-%d", c.service, region, 1+r.IntN(3)), Millis: c.millis * math.Exp(0.5*r.NormFloat64()), UserID: user, TraceID: trace,
		}
		line.HTTP.Method, line.HTTP.Route, line.HTTP.Status = c.method, c.route, 200
		fail := func(level string, status int, message string) {
			line.Level, line.HTTP.Status, line.Message = level, status, message
		}
		released := troubled && c.service == charge.service
		if released {
			line.Version, line.Millis = badVersion, line.Millis+2000*r.Float64()
		}
		switch luck := r.Float64(); {
		case failure != nil:
			fail("error", 502, "checkout failed: payments answered 503")
			line.Millis += failure.Millis
		case released && luck < 0.7:
			fail("error", 503, says("timed out waiting for a database connection: pool exhausted, %d waiting", 80)(r))
			line.Millis, failure = 5000+line.Millis/100, &line
		case c.route == login.route && luck < 0.08:
			fail("warn", 401, says("failed password from 198.51.100.%d", 254)(r))
		case c.route == product.route && luck < 0.02:
			fail("warn", 404, says("no product %d", 900000)(r))
		case luck > 0.999:
			fail("error", 500, says("connection reset by peer 10.0.%d.%d:5432", 8, 254)(r))
		}
		line.Millis = math.Round(line.Millis*100) / 100
		lines, at = append(lines, line), at.Add(time.Duration(1+r.IntN(2000))*time.Microsecond)
	}
	return lines
}

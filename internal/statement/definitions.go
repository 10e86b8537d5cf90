package statement

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/moment"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/statement/system"
)

// The settings that code names.
const (
	versionSetting   = "varve.version"
	cacheSetting     = "varve.cache"
	rollupsSetting   = "varve.rollups"
	batchSetting     = "varve.batch_id"
	zoneSetting      = "timezone"
	isolationSetting = "transaction_isolation"
	readOnlySetting  = "transaction_read_only"
)

// A definition describes a setting. It admits only the values that are honoured.
type definition struct {
	name, initial, description string
	rule
	reported bool // whether a PostgreSQL client is told of each change
}

type rule struct {
	// check returns a value as SHOW spells it. It is nil if the setting cannot be changed.
	check func(value string) (string, bool)
	takes string
	list  bool
}

var definitionList = sync.OnceValue(func() []*definition {
	anything := rule{check: func(value string) (string, bool) { return value, true }}
	truth, on, off := switched("on", "off"), switched("on"), switched("off")
	isolation := oneOf("read committed", "read uncommitted", "repeatable read")
	timeout := rule{check: checkTimeout, takes: "a time such as 30s, or 0"}
	return []*definition{
		{"application_name", "", "Names the client in varve.queries.", anything, true},
		{"bytea_output", "hex", "How a sketch is spelled.", oneOf("hex"), false},
		{"client_encoding", "UTF8", "The client's character set.", rule{check: checkEncoding, takes: "UTF8"}, true},
		{"client_min_messages", "notice", "With error, warnings are not sent.", oneOf("debug5", "debug4", "debug3", "debug2", "debug1", "log", "notice", "warning", "error"), false},
		{"DateStyle", "ISO, MDY", "How dates are spelled.", rule{checkDateStyle, "ISO, MDY", true}, true},
		{"default_transaction_deferrable", "off", "Matters only to serializable transactions.", truth, false},
		{"default_transaction_isolation", "read committed", "The isolation of new transactions.", isolation, false},
		{"default_transaction_read_only", "off", "Whether new transactions refuse changes.", truth, true},
		{"extra_float_digits", "1", "Floats have the fewest digits that read back exactly.", oneOf("1", "2", "3"), false},
		{"idle_in_transaction_session_timeout", "0", "Closes a connection that is idle in a transaction for this long.", timeout, false},
		{"idle_session_timeout", "0", "Closes a connection that is idle outside a transaction for this long.", timeout, false},
		{"in_hot_standby", "off", "Whether the server is a standby.", rule{}, true},
		{"integer_datetimes", "on", "Whether binary times are integers.", rule{}, true},
		{"IntervalStyle", "postgres", "How intervals are spelled.", oneOf("postgres"), true},
		{"is_superuser", "off", "Whether the user is a superuser.", rule{}, true},
		{"jit", "off", "Queries are not compiled.", off, false},
		{"lock_timeout", "0", "No statement waits for a lock.", timeout, false},
		{"max_identifier_length", "63", "The longest name of a table.", rule{}, false},
		{"max_index_keys", "32", "The most columns of an index.", rule{}, false},
		{"search_path", `"$user", public`, "Where tables are looked for.", rule{checkSearchPath, "a list that has public, and neither varve nor information_schema", true}, true},
		{"server_encoding", "UTF8", "The server's character set.", rule{}, true},
		{"server_version", system.Version, "The version of PostgreSQL whose dialect is spoken.", rule{}, true},
		{"server_version_num", system.VersionNumber, "The same, as a number.", rule{}, false},
		{"session_authorization", "", "The user's name.", rule{}, true},
		{"standard_conforming_strings", "on", "A backslash in quotes stands for itself.", on, true},
		{"statement_timeout", "0", "Cancels a statement that runs for this long. --max-query-time applies too.", timeout, false},
		{"synchronous_commit", "on", "A commit is durable before it is reported.", on, false},
		{"TimeZone", "UTC", "The zone that times are read and shown in.", rule{check: checkZone, takes: "a name such as Europe/Berlin, or hours east of UTC"}, true},
		{"transaction_deferrable", "off", "Matters only to serializable transactions.", truth, false},
		{isolationSetting, "read committed", "With repeatable read, the transaction reads one version.", isolation, false},
		{readOnlySetting, "off", "Whether the transaction refuses changes.", truth, false},
		{batchSetting, "", "Makes the next write idempotent.", anything, false},
		{cacheSetting, "on", "Whether queries use the result cache.", truth, false},
		{rollupsSetting, "on", "Whether queries are answered from materialized views and indexes.", truth, false},
		{versionSetting, "latest", "The version that queries read.", rule{check: checkVersionName, takes: "the number of a version, its name, or DEFAULT"}, false},
	}
})

var definitions = sync.OnceValue(func() map[string]*definition {
	byName := map[string]*definition{}
	for _, d := range definitionList() {
		byName[strings.ToLower(d.name)] = d
	}
	return byName
})

func oneOf(values ...string) rule {
	return rule{takes: strings.Join(values, ", or "), check: func(value string) (string, bool) {
		value = strings.ToLower(value)
		return value, slices.Contains(values, value)
	}}
}

// switched is oneOf for on and off, which have other spellings.
func switched(values ...string) rule {
	spellings := map[string]string{"true": "on", "yes": "on", "1": "on", "false": "off", "no": "off", "0": "off"}
	plain := oneOf(values...)
	return rule{takes: plain.takes, check: func(value string) (string, bool) {
		return plain.check(cmp.Or(spellings[strings.ToLower(value)], value))
	}}
}

func checkVersionName(value string) (string, bool) {
	version, err := strconv.ParseInt(value, 10, 64)
	return value, err == nil && version >= 0 || value == "latest" || schema.IsVersionName(value)
}

// checkEncoding also takes SQL_ASCII, which asks for no conversion. A terminal in the C locale makes psql send it.
func checkEncoding(value string) (string, bool) {
	name := strings.ToUpper(strings.NewReplacer("-", "", "_", "", "'", "").Replace(value))
	if name == "SQLASCII" {
		return "SQL_ASCII", true
	}
	return "UTF8", name == "UTF8" || name == "UNICODE"
}

func items(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

func checkDateStyle(value string) (string, bool) {
	return "ISO, MDY", !slices.ContainsFunc(items(strings.ToUpper(value)), func(word string) bool { return word != "ISO" && word != "MDY" && word != "US" })
}

// checkSearchPath passes over schemas that do not exist, as PostgreSQL does.
func checkSearchPath(value string) (string, bool) {
	names := items(strings.ReplaceAll(value, `"`, ""))
	ok := slices.Contains(names, "public") && !slices.Contains(names, "varve") && !slices.Contains(names, "information_schema")
	return strings.ReplaceAll(strings.Join(names, ", "), "$user", `"$user"`), ok
}

var timeUnits = []struct {
	name string
	size time.Duration
}{{"d", 24 * time.Hour}, {"h", time.Hour}, {"min", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}, {"", time.Millisecond}, {"us", time.Microsecond}}

func parseTimeout(value string) (time.Duration, bool) {
	digits := strings.TrimRight(value, "dhminsu")
	n, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	for _, unit := range timeUnits {
		if ms := math.Ceil(n * float64(unit.size) / float64(time.Millisecond)); unit.name == value[len(digits):] && err == nil && ms >= 0 && ms <= math.MaxInt32 {
			return time.Duration(ms) * time.Millisecond, true
		}
	}
	return 0, false
}

func checkTimeout(value string) (string, bool) {
	timeout, ok := parseTimeout(value)
	for _, unit := range timeUnits {
		if timeout > 0 && timeout%unit.size == 0 {
			return fmt.Sprint(int64(timeout/unit.size), unit.name), true
		}
	}
	return "0", ok
}

func checkZone(value string) (string, bool) {
	_, name, ok := parseZone(value)
	return name, ok
}

var posixZone = regexp.MustCompile(`^(?i)(INTERVAL |[a-z]{3,}|<[^<>]+>)?([+-]?)(\d\d?)(?::([0-5]\d)(?::00)?)?$`)

// parseZone reads a zone as PostgreSQL does. A bare number or an interval counts east of UTC,
// but in POSIX's forms, such as GMT+3 and +03:00, the offset counts west.
func parseZone(value string) (_ *time.Location, name string, ok bool) {
	const most = 16 * 3600
	east := func(seconds int) (*time.Location, string, bool) {
		size := max(seconds, -seconds)
		digits := strings.TrimSuffix(fmt.Sprintf("%02d:%02d", size/3600, size/60%60), ":00")
		if name = "<+" + digits + ">-" + digits; seconds < 0 {
			name = "<-" + digits + ">+" + digits
		}
		return time.FixedZone(name, seconds), name, size < most
	}
	if hours, err := strconv.ParseFloat(value, 64); err == nil && math.Abs(hours) < 24 {
		return east(int(math.Round(hours*60)) * 60)
	}
	if parts := posixZone.FindStringSubmatch(value); parts != nil {
		hours, _ := strconv.Atoi(parts[3])
		minutes, _ := strconv.Atoi(parts[4])
		seconds := hours*3600 + minutes*60
		if parts[2] == "-" {
			seconds = -seconds
		}
		if parts[1] == "INTERVAL " {
			return east(seconds)
		}
		return time.FixedZone(value, -seconds), value, hours*3600 < most
	}
	if strings.EqualFold(value, "utc") || strings.EqualFold(value, "Etc/UTC") {
		return time.UTC, "UTC", true
	}
	zone, err := moment.Zone(value)
	if err != nil || strings.ContainsAny(value[:1], "+-") {
		return nil, "", false
	}
	return zone, zone.String(), true
}

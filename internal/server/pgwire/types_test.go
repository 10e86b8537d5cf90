package pgwire_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// Each value is spelled as PostgreSQL shows it.
var spellings = map[string][]string{
	"bool": {"t", "f"}, "int8": {"0", "-9223372036854775808"}, "float8": {"0.1", "-Infinity", "NaN", "1e+100"}, "text": {"", "é, \"x\""},
	"numeric": {"0", "0.00", "-0.00001230", "10000", "12345678901234567890.5"}, "jsonb": {`{"a":[1,null]}`}, "date": {"1999-12-31", "2026-02-28"},
	"timestamptz": {"1969-12-31 23:59:59.999999+00", "2026-01-02 03:04:05+00"}, "timestamp": {"2026-01-02 03:04:05.5"},
	"interval": {"1 year 2 mons -3 days +04:05:06.000007"}, "inet": {"10.1.2.3", "10.1.2.3/8", "2001:db8::/32"},
	"int8[]": {"{}", "{1,NULL}"}, "text[]": {`{a,"b c",""}`}, "numeric[]": {"{1.50}"}, "bool[]": {"{t,f}"}, "date[]": {"{2026-01-01}"},
	"timestamptz[]": {`{"2026-01-02 03:04:05+00"}`}, "float8[]": {"{0.5}"}, "interval[]": {`{"1 day"}`},
}

// pgx's codecs are the judge: they must read the same value from both formats, and what they write must read back.
func TestEveryTypeInBothFormats(t *testing.T) {
	conn, types := connect(t, start(t), "").PgConn(), pgtype.NewMap()
	numbers := rand.New(rand.NewPCG(1, 2))
	digits := func() string {
		return strings.Repeat("0", numbers.IntN(6)) + fmt.Sprint(numbers.IntN(1e6)) + strings.Repeat("0", numbers.IntN(6))
	}
	cases := maps.Clone(spellings)
	for range 100 {
		cases["numeric"] = append(cases["numeric"], "0."+digits(), "-1"+digits(), "1"+digits()+"."+digits())
	}
	for name, texts := range cases {
		echo := func(value []byte, in, out int16) ([]byte, uint32) {
			t.Helper()
			result := conn.ExecParams(t.Context(), "SELECT $1::"+name, [][]byte{value}, nil, []int16{in}, []int16{out}).Read()
			if result.Err != nil {
				t.Fatalf("%s %q: %v", name, value, result.Err)
			}
			return result.Rows[0][0], result.FieldDescriptions[0].DataTypeOID
		}
		for _, text := range texts {
			asText, oid := echo([]byte(text), 0, 0)
			equal(t, name+" in text", string(asText), text)
			binary, _ := echo([]byte(text), 0, 1)
			back, _ := echo(binary, 1, 0)
			equal(t, name+" by way of binary", string(back), text)

			var fromText any
			check(t, types.Scan(oid, 0, asText, &fromText))
			theirs, err := types.Encode(oid, 1, fromText, []byte{})
			check(t, err)
			back, _ = echo(theirs, 1, 0)
			equal(t, name+" from pgx", string(back), text)
			if name == "numeric" || name == "numeric[]" { // pgx may pad its digits
				theirs, _ = echo(theirs, 1, 1)
			}
			if text != "{}" { // to which pgx gives a dimension, and PostgreSQL none
				equal(t, name+" "+text+" in binary", fmt.Sprintf("%x", binary), fmt.Sprintf("%x", theirs))
			}
		}
	}
}

func TestWhatPostgreSQLCannotHoldIsMadeSafe(t *testing.T) {
	s := start(t)
	s.Send("logs", `{"timestamp": "2026-01-01T23:59:59.999999999Z", "a\u0000b": "c\u0000d", "v": true}`+"\n"+`{"timestamp": "2026-01-02T00:00:00Z", "v": 1.5}`)
	newPeer(t, s).script(
		"SELECT * FROM logs ORDER BY 1", "<timestamp 1184><a\ufffdb 25><v 25>; [2026-01-01 23:59:59.999999+00 c\ufffdd true]; [2026-01-02 00:00:00+00  1.5]; SELECT 2; I",
		"SELECT sum(v), coalesce(max(v) * 2, 0) AS m, min(v::text) FROM logs", "<sum 1700><m 1700><min 25>; [1.5 3 1.5]; WARNING; SELECT 1; I",
		"SELECT coalesce(v + 1, v) AS v, sum(v) OVER () FROM logs ORDER BY 1", "<v 25><sum 1700>; [2.5 1.5]; [true 1.5]; WARNING; SELECT 2; I",
	)
}

func TestDamagedBinaryParametersAreReadOrRefused(t *testing.T) {
	conn, random := connect(t, start(t), "").PgConn(), rand.New(rand.NewPCG(3, 4))
	for _, name := range slices.Sorted(maps.Keys(spellings)) { // in order, so that the seed decides the damage
		texts := spellings[name]
		run := func(value []byte, format int16) *pgconn.Result {
			return conn.ExecParams(t.Context(), "SELECT $1::"+name, [][]byte{value}, nil, []int16{format}, []int16{1}).Read()
		}
		for range 30 {
			value := run([]byte(texts[len(texts)-1]), 0).Rows[0][0]
			value[random.IntN(len(value))] = byte(random.Int())
			value = value[:len(value)-random.IntN(2)]
			if err := run(value, 1).Err; err != nil && !strings.HasPrefix(state(err), "22") && state(err) != "0A000" {
				t.Fatalf("%s %x: %v", name, value, err)
			}
		}
	}
}

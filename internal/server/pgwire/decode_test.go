package pgwire

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/statement/pgtypes"
)

// FuzzBinaryValue holds a value that has been read to being sent, in both formats, as something that reads as the same value.
func FuzzBinaryValue(f *testing.F) {
	const eight = "\x00\x00\x00\x00\x00\x00\x00\x07"
	types := pgtypes.All()
	for i, t := range types {
		for _, raw := range []string{"\x01", eight[4:], eight, eight + eight, "\x01[1]", "\x02\x08\x00\x04\x0a\x00\x00\x01", "\x00\x02\x00\x00\x40\x00\x00\x01\x00\x01\x13\x88"} {
			if _, err := decodeAs(t.OID, []byte(raw)); err == nil {
				array := be.AppendUint32([]byte("\x00\x00\x00\x01\x00\x00\x00\x01"), t.OID)
				array = be.AppendUint32(append(array, "\x00\x00\x00\x02\x00\x00\x00\x01\xff\xff\xff\xff"...), uint32(len(raw)))
				f.Add(uint8(i), false, []byte(raw))
				f.Add(uint8(i), true, append(array, raw...))
			}
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, isArray bool, raw []byte) {
		oid := types[int(which)%len(types)].OID
		if isArray {
			oid = types[int(which)%len(types)].ArrayOID
		}
		value, err := decodeAs(oid, raw)
		if fault.Is(err, fault.Internal) {
			t.Fatal(err)
		} else if err != nil {
			return
		}
		as := pgtypes.Engine(oid)
		text := appendText(nil, value, as, time.UTC)
		same := func(format string, again column.Value, err error) {
			if err != nil {
				t.Fatalf("%s cannot be read back from %s: %v", text, format, err)
			} else if got := appendText(nil, again, as, time.UTC); !bytes.Equal(got, text) {
				t.Fatalf("%s came back from %s as %s", text, format, got)
			}
		}
		sentAs, _ := pgtypes.Describe(as)
		again, err := decodeAs(sentAs, appendBinary(nil, value, as, time.UTC))
		same("binary", again, err)
		again, err = function.Convert(column.Value{Type: column.Text, Bytes: text}, as)
		same("text", again, err)
	})
}

func TestAShortNumericCannotAskForMuch(t *testing.T) {
	const numeric, numerics = 1700, 1231
	for raw, want := range map[string]string{
		"\x00\x00\x7f\xff\x00\x00\x00\x00":                 "0",
		"\x00\x02\x00\x01\x00\x00\x00\x00\x00\x00\x00\x07": "7",
		"\x00\x01\x00\xf9\x00\x00\x00\x00\x03\xe8":         "1" + strings.Repeat("0", 999),
		"\x00\x01\x7f\xff\x00\x00\x00\x00\x00\x01":         "",
		"\x00\x00\x00\x00\x00\x00\xff\xff":                 "",
	} {
		if value, err := decodeAs(numeric, []byte(raw)); string(value.Bytes) != want || (want == "") != fault.Is(err, fault.Invalid) {
			t.Errorf("%q: got %.20s (%v), want %.20s", raw, value.Bytes, err, want)
		}
	}
	array := "\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x06\xa4\x00\x01\x00\x00\x00\x00\x00\x01" + strings.Repeat("\x00\x00\x00\x0a\x00\x01\x00\xf9\x00\x00\x00\x00\x00\x01", 1<<16)
	if _, err := decodeAs(numerics, []byte(array)); !fault.Is(err, fault.TooLarge) {
		t.Errorf("an array that grows seventyfold: %v", err)
	}
}

package archive

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// FuzzRow reads a row of a file, as JSON, twice. It is refused as damaged, or gives two well-formed events whose values can be archived again.
func FuzzRow(f *testing.F) {
	const head = `{"timestamp":"2026-06-14T23:59:59.999999999Z","_version":3,"_rule":null,`
	f.Add([]byte(head + `"n":1,"s":"é\n","none":null,"ok":true,"list":[1,{"a":2}],"_rest":null}`))
	f.Add([]byte(head + `"f":0.5,"_rest":{"f":{"$float":"NaN"},"big":123456789012345678901234567890,"k":{"$ddsketch":{"scales":[{"gamma":1.02,"positive":{"1":1}}]}}}}`))
	f.Add([]byte(head + `"a":1,"a":2,"_rest":{"b":1,"b":"x"}}`))
	f.Add([]byte(head + `"_rest":{"_version":1,"timestamp":2}}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		p := &pieces{times: schema.Everything()}
		for range 2 {
			if err := p.add(line); fault.Is(err, fault.Corrupt) {
				return
			} else if err != nil {
				t.Fatal(err)
			}
		}
		for _, c := range p.piece.Columns {
			if len(c.Rows) != 2 || c.Rows[0] != 0 || c.Rows[1] != 1 || c.Name == column.TimeName || c.Name == column.VersionName {
				t.Fatalf("%q has values in the rows %v", c.Name, c.Rows)
			}
			value := c.Values.Value(0)
			if value.Type == column.JSON || value.Type == column.Sketch || value.Type == column.Float && math.IsNaN(value.Float()) {
				continue // these have more than one spelling
			}
			again := valueOf(appendValue(nil, value), new([]byte))
			if again.Type != value.Type || again.Word != value.Word || !bytes.Equal(again.Bytes, value.Bytes) {
				t.Fatalf("%q came back as %q", value.Text(nil), again.Text(nil))
			}
		}
	})
}

func TestAFileOfALaterFormatIsRefused(t *testing.T) {
	if err := checkFormat("1-9-abc.parquet"); err != nil {
		t.Error(err)
	} else if err := checkFormat("1-9-abc.v2.parquet"); err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("got %v", err)
	}
}

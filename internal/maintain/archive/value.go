package archive

import (
	"bytes"
	"strconv"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/jsonevents"
	"github.com/varve-db/varve/internal/sketch"
)

// JSON has no NaN or infinity, so those are spelled {"$float":"NaN"}. No field has such a value, since objects are flattened.
const floatPrefix, sketchPrefix = `{"$float":`, `{"` + sketch.Marker + `":`

func isFinite(value column.Value) bool { return value.Float()-value.Float() == 0 }

// appendValue spells a value as JSON from which valueOf gives it back.
func appendValue(dst []byte, value column.Value) []byte {
	if value.Type == column.Float && !isFinite(value) {
		return append(value.AppendJSON(append(dst, floatPrefix...)), '}')
	}
	return function.AppendSent(dst, value)
}

// valueOf reads one JSON value. The result may lie in it, or in scratch.
func valueOf(json []byte, scratch *[]byte) column.Value {
	switch json[0] {
	case 'n':
		return column.Value{}
	case 't', 'f':
		return column.BoolValue(json[0] == 't')
	case '"':
		if text, ok := jsonevents.Unquote(json, scratch); ok {
			return column.Value{Type: column.Text, Bytes: text}
		}
	case '{':
		if rest, ok := bytes.CutPrefix(json, []byte(floatPrefix)); ok {
			if f, err := strconv.ParseFloat(string(bytes.Trim(rest, `"}`)), 64); err == nil {
				return column.FloatValue(f)
			}
		} else if bytes.HasPrefix(json, []byte(sketchPrefix)) {
			if stored, err := sketch.Parse(nil, json); err == nil {
				return column.Value{Type: column.Sketch, Bytes: stored}
			}
		}
	default:
		if t, word, size := event.Number(json); size == len(json) && t != column.JSON {
			return column.Value{Type: t, Word: word}
		}
	}
	return column.Value{Type: column.JSON, Bytes: json}
}

package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/jsonevents"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/schema"
)

// eventLine spells an event as one line: its time, why it was excluded, its level and message, and then its other fields.
func eventLine(json []byte, zone *time.Location) string {
	type member struct{ name, json []byte }
	var members []member
	c := jsonevents.Cursor{Text: json}
	for more := c.Enter('{'); more; more = c.More('}') {
		members = append(members, member{c.Name(), c.Value()})
	}
	if !c.Done() {
		return render.Escape(string(json))
	}
	take := func(names ...string) string {
		for _, name := range names {
			i := slices.IndexFunc(members, func(m member) bool {
				return strings.EqualFold(string(m.name), name) && m.json[0] == '"' && len(m.json) > 2
			})
			if i >= 0 {
				text, _ := jsonevents.Unquote(members[i].json, nil)
				members = slices.Delete(members, i, i+1)
				return string(text)
			}
		}
		return ""
	}
	at, rule := take(column.TimeName), take(schema.RuleField)
	if t, err := time.Parse(time.RFC3339Nano, at); err == nil {
		at = t.In(zone).Format("2006-01-02 15:04:05.000")
	}
	if rule != "" {
		rule = "[excluded: " + rule + "]"
	}
	parts := []string{at, rule, strings.ToUpper(take("level", "severity", "severity_text")), strings.TrimRight(take("message", "msg", "body", "log"), "\r\n")}
	for _, m := range members {
		value := string(m.json)
		if text, ok := jsonevents.Unquote(m.json, nil); ok {
			value = bareOrQuoted(text)
		}
		parts = append(parts, bareOrQuoted(m.name)+"="+value)
	}
	return render.Escape(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " "))
}

func bareOrQuoted(text []byte) string {
	if len(text) == 0 || slices.ContainsFunc(text, func(c byte) bool { return c <= ' ' || c == '"' || c == '=' }) {
		return string(column.AppendJSONString(nil, text))
	}
	return string(text)
}

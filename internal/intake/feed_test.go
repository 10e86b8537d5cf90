package intake_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/intake"
)

// follow gives a Feed some writes, with a pause after each, and returns the events that it has let go by then.
func follow(t *testing.T, writes ...string) (events []string) {
	t.Helper()
	var feed intake.Feed
	var pending []byte
	for _, write := range writes {
		pending = append(pending, write...)
		for _, writer := range []intake.Activity{intake.Writing, intake.Paused} {
			part, used, err := feed.Take(pending, writer)
			if pending = pending[used:]; err != nil {
				t.Fatal(err)
			} else if used > 0 {
				more, _ := read(t, part.Data, intake.Options{Format: part.Format, Records: intake.NoRecords, CSV: part.CSV})
				events = append(events, more...)
			}
		}
	}
	return events
}

func TestAPauseInsideAnEventChangesNothing(t *testing.T) {
	const at = "2026-01-31T15:04:05Z"
	for name, text := range map[string]string{
		"CSV":          "n,s\n|1,\"a\n|b\"\n|2,c\n",
		"array":        "[\n|{\"n\":1},\n|{\"n\":2},\n|{\"n\":3}\n|]\n",
		"indented":     "{\n|  \"n\": 1\n|}\n|{\n  \"n\": 2\n|}\n",
		"not indented": "{\n\"a\":[\n{\"b\":1},\n{\"b\":2}\n|]\n|}\n{\n\"n\":2\n|}\n",
		"bulk":         "{\"index\":{}}\n{\"n\":1}\n{\"index\":{\"_id\":\"b\"}}\n|{\"n\":2}\n",
		"CRI":          at + " stdout P a\n|" + at + " stdout F b\n",
		"Docker":       `{"log":"a\n","stream":"stdout","time":"` + at + `"}` + "\n" + `{"log":"b","stream":"stdout","time":"` + at + `"}` + "\n|" + `{"log":"c\n","stream":"stdout","time":"` + at + `"}` + "\n",
		"journald":     "{\n\t\"__REALTIME_TIMESTAMP\" : \"1769871845000000\",\n|\t\"MESSAGE\" : \"a\"\n}\n{\n|\t\"MESSAGE\" : \"b\"\n|}\n",
		"OTLP":         "{\n \"resourceLogs\": [\n|  {\"scopeLogs\": [{\"logRecords\": [{\"eventName\": \"a\"}]}]},\n|  {\"scopeLogs\": [{\"logRecords\": [{\"eventName\": \"b\"}]}]},\n  {}\n| ]\n}\n",
		"log":          at + " ERROR failed\n\tat a\n\ta|t b\n" + at + " INFO next\n",
		"syslog":       "<14>1 " + at + " h s - - - failed\n\ta|t b\n",
		"text":         "a line\n|Hello, world\n",
	} {
		writes := strings.Split(text, "|")
		want, _ := read(t, []byte(strings.Join(writes, "")), intake.Options{Records: intake.NoRecords})
		if got := follow(t, writes...); !slices.Equal(got, want) {
			t.Errorf("%s\ngot  %q\nwant %q", name, got, want)
		}
	}
}

func TestAFirstLineDoesNotSettleTheFormat(t *testing.T) {
	for _, banner := range []string{"INFO starting\n", "starting\n", "port=80 tls=false\n", strings.Repeat("####\n", 200)} {
		if got := follow(t, banner, "{\"n\":1}\n{\"n\":2}\n", "{\"n\":3}\n"); !slices.Equal(got[max(len(got)-3, 0):], []string{"0 [n=1]", "0 [n=2]", "0 [n=3]"}) {
			t.Errorf("after %.20q: %q", banner, got[max(len(got)-3, 0):])
		}
	}
}

func TestAnEventThatIsLeftUnfinishedIsLetGo(t *testing.T) {
	for _, whole := range []string{"2026-01-31T15:04:05Z stdout P a\n", "2026-01-31 15:04:05 ERROR failed\n"} {
		if _, used, err := new(intake.Feed).Take([]byte(whole+"\tat"), intake.Stopped); used != len(whole) {
			t.Errorf("%q: %d bytes were used: %v", whole, used, err)
		}
	}
}

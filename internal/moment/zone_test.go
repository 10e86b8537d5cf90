package moment

import (
	"testing"
	"time"
)

func TestADayStartsWhenTheClocksFirstReachIt(t *testing.T) {
	// These repeat midnight, skip it, skip a whole day, or change a minute after it.
	for _, name := range []string{"America/Havana", "Atlantic/Azores", "America/Sao_Paulo", "Pacific/Apia", "America/St_Johns", "Australia/Lord_Howe", "UTC"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		for day := time.Date(2005, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() < 2045; day = day.AddDate(0, 0, 1) {
			start := FirstInZone(day, zone)
			if Wall(start, zone).Before(day) || !Wall(start.Add(-1), zone).Before(day) || !Wall(start.Add(-time.Hour), zone).Before(day) {
				t.Fatalf("in %s, %v starts at %v", name, day, start)
			}
		}
	}
}

package dedupe

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

// With much memory and with next to none, through spills, merges and expiry, an index answers as a map does.
func TestAnIndexAgreesWithAMap(t *testing.T) {
	for memory, rounds := range map[int64]tick{1: 7, 100 << 10: 40} {
		k := New(nil, Config{Memory: memory, Folder: t.TempDir(), Now: time.Now})
		x, random, model := k.use(indexKey{}), rand.New(rand.NewPCG(1, 2)), map[ID]tick{}
		const window, perRound = 25, 1100
		var sent []ID
		for now := tick(100); now < 100+rounds; now++ {
			ids, seen := make([]ID, perRound+100), make([]bool, perRound+100)
			for i := range ids {
				if ids[i] = (ID{random.Uint64(), random.Uint32N(1 << lowBits)}); i < 100 && len(sent) > 0 {
					ids[i] = sent[random.IntN(len(sent))]
					ids[i].Low ^= uint32(i % 4 / 3) // some are all but the same
				}
			}
			x.mu.Lock()
			if err := x.tidy(now-window, false); err != nil {
				t.Fatal(err)
			} else if err := x.find(ids, seen, now-window); err != nil {
				t.Fatal(err)
			}
			for i, id := range ids {
				if came := model[id]; seen[i] != (came > now-window) && came != now {
					t.Fatalf("at %d, an id from %d was seen: %v", now, came, seen[i])
				} else if !seen[i] {
					x.remember(id, now)
					model[id], sent = now, append(sent, id)
				}
			}
			x.account()
			x.mu.Unlock()
			k.background.Wait()
		}
		if held := k.filters.Load(); len(x.runs) == 0 || len(x.runs) > 3*mergeWidth || held > memory+int64(len(x.runs))<<10 {
			t.Errorf("with %d bytes, %d runs hold %d", memory, len(x.runs), held)
		}
		if k.Close(); k.Memory() != 0 {
			t.Errorf("%d bytes are left", k.Memory())
		}
	}
}

func TestTheHashIsAStoredFormat(t *testing.T) {
	events := &column.Events{Times: make([]int64, 1)}
	events.Loose.Add(0, []byte("id"), column.IntValue(7))
	if got := IDsOf(events, schema.FieldName{Name: "id"})[0]; got != (ID{0x79242c5fbbc6fce4, 0x4b1add}) {
		t.Errorf("got %#v", got)
	}
}

package node_test

import (
	"crypto/sha512"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/varve-db/varve/internal/node/nodetest"
)

// Where ids repeat they have a dictionary, which in a large fragment is too large to fetch before the filter has been asked.
func TestAnIDInALargeDictionaryTakesFourRoundTrips(t *testing.T) {
	t.Parallel()
	dir, config := t.TempDir(), nodetest.Config(t)
	config.FragmentRows, config.InlineSize = 100_000, 0
	id := func(n int) string { return fmt.Sprintf("%x", sha512.Sum512(fmt.Append(nil, n))) }
	var text strings.Builder
	noise, random := make([]byte, 100), rand.NewChaCha8([32]byte{})
	for i := range 60_000 {
		_, _ = random.Read(noise)
		fmt.Fprintf(&text, `{"timestamp":%d,"service":"s%d","trace_id":%q,"noise":"%x"}`+"\n", 1_796_000_000_000+i, i%3, id(i/3), noise)
	}
	s := nodetest.Start(t, dir, config)
	s.Query(`CREATE TABLE logs () WITH (sort_by = 'service')`)
	s.Send("logs", text.String())
	s.Query("VACUUM")
	s.Stop()
	synctest.Test(t, func(t *testing.T) {
		d := openDistant(t, dir, config, true)
		answer, cold := d.run(fmt.Sprintf("SELECT * FROM logs WHERE trace_id = '%s' ORDER BY timestamp", id(777)))
		if strings.Count(answer, id(777)) != 3 || cold.trips != 4 {
			t.Errorf("it took %+v, and should wait for the footer, the filter, the dictionary with its codes, and the rows:\n%s", cold, answer)
		}
	})
}

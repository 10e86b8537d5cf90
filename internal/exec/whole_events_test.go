package exec

import (
	"testing"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

func TestWholeEventsStopAtTheQuerysMemory(t *testing.T) {
	const memory = 1 << 20
	w := (&Run{Engine: new(Engine), Account: budget.NewPool(memory).Open(memory)}).worker(t.Context())
	_, err := w.wholeEvents(func(visit func(int, []byte, column.Value)) error {
		value := column.Value{Type: column.Text, Bytes: []byte("a message that is stored once, as an entry of a dictionary")}
		for place := range 1 << 20 {
			visit(place/100, []byte("message"), value)
		}
		return nil
	})
	if !fault.Is(err, fault.Exhausted) || w.Arena.Size() > 4*memory {
		t.Errorf("it took %d bytes, and gave %v", w.Arena.Size(), err)
	}
}

package kafka

import (
	"fmt"
	"testing"

	"github.com/varve-db/varve/internal/fault"
)

func TestOnlyARecordsOwnFaultPassesItOver(t *testing.T) {
	for err, want := range map[error]bool{
		fault.Invalid.New("malformed", "a record"):                           true,
		fault.TooLarge.New("request_too_large", "a record"):                  true,
		fault.Invalid.New("wrong_object_type", "a view"):                     false,
		fault.Unavailable.New("busy", "the writer"):                          false,
		fmt.Errorf("read the ids of t: %w", fault.Newer("a fragment", 2, 1)): false,
	} {
		if isRecordsFault(err) != want {
			t.Errorf("%v gives %v", err, !want)
		}
	}
}

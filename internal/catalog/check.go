package catalog

// A Check is the precondition of a deduplicated commit: that its writer has read whatever others have added to a table of ids.
// What the writer has itself added or is adding does not count, so its own commits never conflict.
type Check struct {
	Author  string // random, for one writer and table
	Through int64  // no other author's change may be later than this version
}

// Unchecked is the code of the Conflict that a Check gives.
const Unchecked = "unchecked"

// TurnJob names the lease on a table under which only its holder passes a Check.
// A writer that is always a step behind a busier one takes it to catch up.
func TurnJob(table string) string { return "dedupe " + table }

// Authors is who has made a table's latest changes with a Check.
type Authors struct {
	Last string `json:"last"`
	// Version is that of its latest change, and Other that of the latest by anybody else.
	Version int64 `json:"version"`
	Other   int64 `json:"other"`
}

// OtherThan returns the version of the latest change that an author did not make.
func (a Authors) OtherThan(author string) int64 {
	if author == a.Last {
		return a.Other
	}
	return a.Version
}

package function

// A Topic is a section of docs/functions.md, which is generated. A test there runs every example,
// and fails if the name of some function or operator is in no Usage.
type Topic struct {
	Title, Introduction string
	Entries             []Entry
}

// An Entry describes a function or an operator, or a few that go together.
type Entry struct {
	Usage, Description string
	// Example is what follows SELECT. Result is its values as text, with ", " between columns and "; " between rows.
	Example, Result string
}

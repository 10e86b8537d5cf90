package function

// A Topic is a section of docs/functions.md, which is generated. A test in package node runs every example,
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

// Manual returns the topics in the order of the page.
func Manual() []Topic {
	return []Topic{
		patternManual, compareManual, castManual, mathsManual, integerManual, randomManual, textManual, quoteManual, digestManual, regexpManual,
		timeManual, makingManual, templateManual, arrayManual, jsonManual, jsonBuildManual, inetManual, seriesManual,
		aggregateManual, statisticsManual, collectManual, sketchManual(), windowManual,
	}
}

var windowManual = Topic{"Window functions", "Each needs `OVER (PARTITION BY … ORDER BY … frame)`.", []Entry{
	{"row_number(), rank(), dense_rank()", "The row's number; and that of its first peer, with gaps or without.", "rank() OVER (ORDER BY n / 2) FROM generate_series(1, 4) n", "1; 2; 2; 4"},
	{"percent_rank(), cume_dist()", "The rank as a fraction, and the share of rows up to its last peer.", "cume_dist() OVER (ORDER BY n) FROM generate_series(1, 2) n", "0.5; 1"},
	{"ntile(n)", "Which of n nearly equal parts holds the row.", "ntile(2) OVER (ORDER BY n) FROM generate_series(1, 3) n", "1; 1; 2"},
	{"lag(x [, offset [, default]]), lead(…)", "The value in an earlier row, or a later one.", "lag(n) OVER (ORDER BY n) FROM generate_series(1, 3) n", "NULL; 1; 2"},
	{"first_value(x), last_value(x), nth_value(x, n)", "The value in a row of the frame.", "first_value(n) OVER (ORDER BY n ROWS 1 PRECEDING) FROM generate_series(1, 3) n", "1; 1; 2"},
}}

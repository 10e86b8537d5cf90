package sql

import "github.com/varve-db/varve/internal/column"

// A Command is a bound statement.
type Command interface{ isCommand() }

// A Query is a SELECT.
type Query struct {
	Root     *Step
	Headings []column.Heading
	Warnings []string
	// Deletes says that it finds the rows of a DELETE.
	Deletes bool
}

// Explain shows the plan of a query. With Analyze it also runs it.
type Explain struct {
	Query   *Query
	Analyze bool
}

// Latest stands for whichever version is the newest.
const Latest = -1

func (*Query) isCommand()   {}
func (*Explain) isCommand() {}

// Package script reads and plays the scripts in which most tests of queries are written.
//
//	== title              starts a case, on an empty folder
//	# text                is a comment
//	> send [table][?opts] posts the lines below (to t by default); \xNN is a byte
//	> reply JSON          the last send's reply has these members
//	> sql SQL             must succeed
//	> query SQL           gives the rows below, one JSON array a line
//	> refuse TEXT: SQL    gives a 4xx error whose message has TEXT; a line below puts a ^ under its position
//	> columns a t, b u    the last query's columns have these names and types
//	> warns [TEXT]        the last send or query has a warning with TEXT; or, without TEXT, none
//	> params JSON         is the parameters of the next statement
//	> as-of N             makes the next statement read the version of the Nth send, from 1
//
// In SQL, @N stands for the version of the Nth send.
package script

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type step struct {
	place, verb, argument string
	lines                 []string
}

// A Case is the steps under one title.
type Case struct {
	// Name is the file's and the title.
	Name  string
	steps []*step
}

// Read returns the cases of all the scripts in a folder.
func Read(t testing.TB, folder string) (cases []*Case) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(folder, "*.txt"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(string(data), "\n") {
			if title, ok := strings.CutPrefix(line, "== "); ok {
				cases = append(cases, &Case{Name: filepath.Base(path) + "/" + title})
			} else if command, ok := strings.CutPrefix(line, "> "); ok {
				s, current := &step{place: fmt.Sprintf("%s:%d", path, i+1)}, cases[len(cases)-1]
				s.verb, s.argument, _ = strings.Cut(command, " ")
				current.steps = append(current.steps, s)
			} else if line != "" && !strings.HasPrefix(line, "# ") {
				steps := cases[len(cases)-1].steps
				steps[len(steps)-1].lines = append(steps[len(steps)-1].lines, line)
			}
		}
	}
	if len(cases) == 0 {
		t.Fatalf("%s has no scripts", folder)
	}
	return cases
}

// Statements returns the SQL of the case's steps.
func (c *Case) Statements() (texts []string) {
	for _, s := range c.steps {
		switch s.verb {
		case "sql", "query":
			texts = append(texts, s.argument)
		case "refuse":
			_, text, _ := strings.Cut(s.argument, ": ")
			texts = append(texts, text)
		}
	}
	return texts
}

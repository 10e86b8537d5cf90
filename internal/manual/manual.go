// Package manual reads the Markdown of the manual, for the tests that keep it true.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A Page is one file.
type Page struct {
	// Path is from the top of the repository.
	Path string
	// Prose is the lines outside blocks of code.
	Prose  []Line
	Blocks []Block
}

// A Line is one of a page, under a heading.
type Line struct {
	Number        int
	Text, Heading string
}

// A Block is fenced code.
type Block struct {
	Line
	Language string
	// Excuse is the reason that a comment "not run" gives on the line above.
	Excuse string
}

var (
	heading = regexp.MustCompile(`^#+ (.*)`)
	excuse  = regexp.MustCompile(`^<!-- not run: (.+) -->$`)
	marks   = regexp.MustCompile(`[^\pL\pN_ -]`)
	code    = regexp.MustCompile("`([^`]+)`")
)

// Anchor returns the name by which a link reaches a heading.
func Anchor(heading string) string {
	return strings.ReplaceAll(marks.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

// Code returns what a text has between backticks.
func Code(text string) (spans []string) {
	for _, found := range code.FindAllStringSubmatch(text, -1) {
		spans = append(spans, found[1])
	}
	return spans
}

// Read returns a page of the repository whose top is in a folder.
func Read(t testing.TB, top, path string) Page {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(top, path))
	if err != nil {
		t.Fatal(err)
	}
	page, under, above := Page{Path: path}, "", ""
	var open *Block
	for i, line := range strings.Split(string(text), "\n") {
		switch language, isFence := strings.CutPrefix(line, "```"); {
		case open != nil && isFence:
			page.Blocks, open = append(page.Blocks, *open), nil
		case open != nil:
			open.Text += line + "\n"
		case isFence:
			open = &Block{Line: Line{Number: i + 1, Heading: under}, Language: language}
			if found := excuse.FindStringSubmatch(above); found != nil {
				open.Excuse = found[1]
			}
		default:
			if found := heading.FindStringSubmatch(line); found != nil {
				under = found[1]
			}
			page.Prose = append(page.Prose, Line{i + 1, line, under})
		}
		above = line
	}
	if open != nil {
		t.Fatalf("%s:%d: the block is not closed", path, open.Number)
	}
	return page
}

// Pages returns all of the manual.
func Pages(t testing.TB, top string) []Page {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(top, "docs"))
	if err != nil {
		t.Fatal(err)
	}
	pages := []Page{Read(t, top, "README.md"), Read(t, top, "CONTRIBUTING.md")}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".md" {
			pages = append(pages, Read(t, top, "docs/"+entry.Name()))
		}
	}
	return pages
}

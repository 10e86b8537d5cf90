package manual_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/manual"
)

const top = "../.."

var repository = os.DirFS(top)

func exists(name string) bool {
	_, err := fs.Stat(repository, name)
	return err == nil
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages, anchors, listed := manual.Pages(t, top), map[string]bool{}, map[string]bool{"README.md": true}
	for _, page := range pages {
		for _, line := range page.Prose {
			anchors[page.Path+"#"+manual.Anchor(line.Heading)] = true
		}
	}
	link, code := regexp.MustCompile(`\]\(([^)#:]*)(#[^)]*)?\)`), regexp.MustCompile("`[^`]*`")
	for _, page := range pages {
		for _, line := range page.Prose {
			for _, found := range link.FindAllStringSubmatch(code.ReplaceAllString(line.Text, ""), -1) {
				target, anchor := page.Path, found[2]
				if found[1] != "" {
					target = path.Join(path.Dir(page.Path), found[1])
				}
				if !exists(target) || anchor != "" && !anchors[target+anchor] {
					t.Errorf("%s:%d: there is no %s%s", page.Path, line.Number, target, anchor)
				}
				listed[target] = listed[target] || page.Path == "README.md" && line.Heading == "Documentation"
			}
		}
	}
	for _, page := range pages {
		if !listed[page.Path] {
			t.Errorf("the README does not list %s", page.Path)
		}
	}
}

// defined returns what a pattern's group matches in the files that have a suffix, under some folders or files.
func defined(t *testing.T, pattern, suffix string, places ...string) map[string]bool {
	names, definition := map[string]bool{}, regexp.MustCompile(pattern)
	for _, place := range places {
		err := fs.WalkDir(repository, place, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, suffix) {
				return err
			}
			text, err := fs.ReadFile(repository, name)
			for _, found := range definition.FindAllSubmatch(text, -1) {
				names[string(found[1])] = true
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return names
}

func TestWhatTheManualNamesExists(t *testing.T) {
	tests := defined(t, `\nfunc ((?:Test|Fuzz)\w+)\(`, "_test.go", "cmd", "internal", "integration")
	targets := defined(t, `\n([a-z-]+):`, "", "Makefile")
	for _, kind := range []struct {
		what    string
		mention *regexp.Regexp
		exists  func(string) bool
	}{
		{"test", regexp.MustCompile(`\b((?:Test|Fuzz)[A-Z]\w+)`), func(name string) bool { return tests[name] }},
		{"make target", regexp.MustCompile("(?m)(?:`|^)make ([a-z-]+)"), func(name string) bool { return targets[name] }},
		{"path", regexp.MustCompile("(?:`| \\./)((?:cmd|internal|integration|bench|packaging|docs)/[\\w./]*\\w)"), exists},
	} {
		mentions := 0
		for _, page := range manual.Pages(t, top) {
			lines := page.Prose
			for _, block := range page.Blocks {
				lines = append(lines, block.Line)
			}
			for _, line := range lines {
				for _, found := range kind.mention.FindAllStringSubmatch(line.Text, -1) {
					if mentions++; !kind.exists(found[1]) {
						t.Errorf("%s:%d: there is no %s %s", page.Path, line.Number, kind.what, found[1])
					}
				}
			}
		}
		if mentions == 0 {
			t.Errorf("found no mention of a %s", kind.what)
		}
	}
}

func TestEveryGuaranteeNamesATest(t *testing.T) {
	for _, line := range manual.Read(t, top, "docs/guarantees.md").Prose {
		isRow := strings.HasPrefix(line.Text, "| ") && !strings.HasSuffix(line.Text, "| Tested by |")
		if isRow && !strings.Contains(line.Text, "`Test") {
			t.Errorf("docs/guarantees.md:%d: the row names no test", line.Number)
		}
	}
}

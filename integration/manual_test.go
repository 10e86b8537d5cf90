//go:build integration

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/varve-db/varve/internal/manual"
)

// TestTheManualsCommands runs each page's examples in order, as a reader would. CONTRIBUTING.md says how they are written.
func TestTheManualsCommands(t *testing.T) {
	t.Parallel()
	given := map[string]manual.Block{}
	for _, block := range manual.Read(t, "..", "integration/testdata/manual.md").Blocks {
		given[block.Heading] = block
	}
	for _, page := range manual.Pages(t, "..") {
		var steps []manual.Block
		for _, block := range page.Blocks {
			// The commands of Performance are the benchmarks.
			if readers[block.Language] == nil || block.Excuse != "" || page.Path == "docs/performance.md" {
				continue
			}
			for _, place := range []string{page.Path, page.Path + "#" + manual.Anchor(block.Heading)} {
				if preparation, ok := given[place]; ok {
					steps = append(steps, preparation)
					delete(given, place)
				}
			}
			steps = append(steps, block)
		}
		if len(steps) == 0 {
			continue
		}
		steps = append([]manual.Block{given["Every page"]}, steps...)
		t.Run(filepath.Base(page.Path), func(t *testing.T) {
			t.Parallel()
			terminal := openTerminal(t)
			for _, block := range steps {
				for _, example := range readers[block.Language](block.Text) {
					terminal.run(example)
				}
			}
		})
	}
	if delete(given, "Every page"); len(given) > 0 {
		t.Errorf("testdata/manual.md prepares for examples that are not there: %v", given)
	}
}

// An example is a command, and what it must print if the page shows that.
type example struct {
	command string
	output  *string
}

// readers turn the blocks of each language that is run into examples.
var readers = map[string]func(text string) []example{
	"sql": func(text string) []example { return []example{{command: "varve sql <<'END'\n" + text + "END"}} },
	"psql": func(text string) []example {
		return []example{{command: "psql -v ON_ERROR_STOP=1 <<'END'\n" + text + "END"}}
	},
	"sh":      func(text string) []example { return commandsOf(text, "") },
	"console": func(text string) []example { return commandsOf(text, "$ ") },
}

// commandsOf cuts a block into its commands. If they have a prompt, the other lines are their output.
func commandsOf(text, prompt string) (examples []example) {
	unfinished := false
	for line := range strings.Lines(text) {
		if command, starts := strings.CutPrefix(line, prompt); unfinished {
			examples[len(examples)-1].command += line
		} else if starts && prompt == "" {
			examples = append(examples, example{command: command})
		} else if starts {
			examples = append(examples, example{command, new(string)})
		} else {
			*examples[len(examples)-1].output += line
			continue
		}
		complaint, _ := exec.Command("bash", "-n", "-c", examples[len(examples)-1].command).CombinedOutput()
		unfinished = len(complaint) > 0 || strings.HasSuffix(line, "\\\n")
	}
	return examples
}

// A terminal runs commands in a folder of its own, with free ports in place of those that the manual names.
type terminal struct {
	t      *testing.T
	dir    string
	env    []string
	ports  *strings.Replacer
	server *shellJob
}

func openTerminal(t *testing.T) *terminal {
	ports, release := holdPorts(t, 3)
	release()
	dir := t.TempDir()
	m := &terminal{t: t, dir: dir, ports: strings.NewReplacer("7440", ports[0], "7432", ports[1], "5514", ports[2])}
	path := strings.Join([]string{filepath.Join(dir, "bin"), tool(t, "bin"), tool(t, ".tools/postgres/bin"), os.Getenv("PATH")}, ":")
	m.env = append(cleanEnv(), "PATH="+path, "HOME="+dir, "TZ=UTC", "LC_ALL=C", "no_proxy=*", "REPOSITORY="+tool(t, "."),
		"VARVE_LISTEN=127.0.0.1:"+ports[0], "VARVE_URL=http://127.0.0.1:"+ports[0], "VARVE_PG_LISTEN=127.0.0.1:"+ports[1], "PGHOST=127.0.0.1", "PGPORT="+ports[1])
	t.Cleanup(m.stopServer)
	return m
}

var (
	serves  = regexp.MustCompile(`^((bin/)?varve serve|make run)\b`)
	follows = regexp.MustCompile(`^(varve tail|curl -N)`)
)

func (m *terminal) run(e example) {
	m.t.Helper()
	command := m.ports.Replace(strings.TrimSpace(e.command))
	switch {
	case command == "# Ctrl-C":
		m.stopServer()
	case serves.MatchString(command):
		m.stopServer()
		m.server = m.start(strings.TrimSuffix(command, "&"))
		m.server.await(readyLine)
	case follows.MatchString(command): // what else it prints depends on timing
		job := m.start(command)
		defer job.interrupt()
		job.await(regexp.MustCompile(`(?m)^` + patternOf(*e.output)))
	default:
		job := m.start(command)
		err, printed := <-job.ended, job.printed()
		// A command may fail only if the page shows what it then says.
		if e.output != nil && !regexp.MustCompile(`^`+patternOf(*e.output)+`$`).MatchString(printed) || err != nil && (e.output == nil || *e.output == "") {
			m.t.Fatalf("%s\nended with %v, and printed:\n%s", command, err, printed)
		}
	}
}

// patternOf returns the regular expression for some output as a page shows it.
func patternOf(shown string) string {
	var pattern strings.Builder
	for line := range strings.Lines(shown) {
		if line == "…\n" {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(strings.TrimRight(line, " \n")), "…", ".*") + ` *\n`)
		}
	}
	return pattern.String() + `\n*`
}

func (m *terminal) stopServer() {
	if m.server != nil {
		if m.server.interrupt(); strings.Contains(m.server.printed(), "internal error") {
			m.t.Errorf("the server's log has an internal error:\n%s", m.server.printed())
		}
		m.server = nil
	}
}

// A shellJob is a command that has been started.
type shellJob struct {
	t            *testing.T
	command, log string
	group        int
	ended        chan error
}

// start gives a command the variables that those before it have exported.
func (m *terminal) start(command string) *shellJob {
	log, err := os.CreateTemp(m.dir, ".printed")
	if err != nil {
		m.t.Fatal(err)
	}
	defer log.Close() //nolint:errcheck // the command has its own
	script := fmt.Sprintf("set -e -o pipefail; touch .exported; . ./.exported\n%s\nexport -p > .exported", command)
	if serves.MatchString(command) || follows.MatchString(command) {
		script = "touch .exported; . ./.exported; exec " + command
	}
	cmd := exec.Command("bash", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = m.dir, m.env, log, log, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		m.t.Fatal(err)
	}
	job := &shellJob{m.t, command, log.Name(), cmd.Process.Pid, make(chan error, 1)}
	go func() { job.ended <- cmd.Wait() }()
	return job
}

func (j *shellJob) printed() string { return string(readFile(j.t, j.log)) }

func (j *shellJob) await(output *regexp.Regexp) {
	j.t.Helper()
	await(j.t, j.command, func() error {
		if printed := j.printed(); output.MatchString(printed) {
			return nil
		} else if len(j.ended) > 0 {
			j.t.Fatalf("%s\nended, and printed:\n%s", j.command, j.printed())
		}
		return fmt.Errorf("it has printed only:\n%s", j.printed())
	})
}

// interrupt presses Ctrl-C, and waits for the command to end.
func (j *shellJob) interrupt() {
	if len(j.ended) == 0 {
		_ = syscall.Kill(-j.group, syscall.SIGINT) // it may have ended since
	}
	<-j.ended
}

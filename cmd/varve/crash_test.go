package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	kills  = flag.Int("kills", 10, "how often TestKill kills the server")
	binary = flag.String("binary", "", "the varve program to test, in place of this package")
)

// The test program is also the server, when it is started again with this variable set.
const asServer = "RUN_AS_VARVE"

func TestMain(m *testing.M) {
	if os.Getenv(asServer) != "" {
		main()
	}
	for _, variable := range os.Environ() { // one could point the tests at a real catalog or store
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "VARVE_") {
			_ = os.Unsetenv(name)
		}
	}
	os.Exit(m.Run())
}

type server struct {
	*exec.Cmd
	url string
}

var readyLine = regexp.MustCompile(`msg=ready http=(\S+)`)

func start(t *testing.T, dir string) server {
	program := os.Args[0]
	if *binary != "" {
		program = *binary
	}
	cmd := exec.CommandContext(t.Context(), program, "serve", "--data", dir, "--listen", "127.0.0.1:0", "--pg-listen=", "--fragment-rows", "20000", "--inline-size", "4KiB")
	cmd.Env = append(os.Environ(), asServer+"=1")
	log, err := cmd.StderrPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("the server did not start: ", err)
	}
	line, _ := bufio.NewReader(log).ReadString('\n')
	ready := readyLine.FindStringSubmatch(line)
	if ready == nil {
		t.Fatal("the server said: ", line)
	}
	go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the server
	return server{cmd, "http://" + ready[1]}
}

// post returns the rows of the reply, and whether there was a whole reply of status 200.
func (s server) post(path, key, body string) (rows [][]int, ok bool) {
	req, _ := http.NewRequest(http.MethodPost, s.url+"/api/v1/"+path, strings.NewReader(body))
	req.Header.Set("Idempotency-Key", key)
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, false
	}
	defer reply.Body.Close() //nolint:errcheck // it was only read
	var result struct{ Rows [][]int }
	err = json.NewDecoder(reply.Body).Decode(&result)
	return result.Rows, err == nil && reply.StatusCode == http.StatusOK
}

// A batch's size follows from its number. They are inline, stored, and large enough for a fragment of their own.
func sizeOf(batch int) int { return []int{1, 5, 5, 40, 40, 400, 400, 3}[batch%8] + batch%50/49*12_000 }

func (s server) send(batch int) bool {
	var body strings.Builder
	for i := range sizeOf(batch) {
		fmt.Fprintf(&body, `{"ts":%d,"batch":%d,"i":%d,"service":"s%d","message":"step %d of the job has ended"}`+"\n", 1_770_000_000+batch+i%3, batch, i, i%5, batch*i)
	}
	key := "" // half the batches have no key, so that keys cannot hide a doubled commit
	if batch%2 == 0 {
		key = fmt.Sprint(batch)
	}
	_, ok := s.post("tables/t/events", key, body.String())
	return ok
}

// TestKill kills the server in the middle of ingest and compaction. Each time, every
// acknowledged batch must be there once, and every other whole or not at all.
func TestKill(t *testing.T) {
	if testing.Short() {
		*kills = 2
	}
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	var next, vacuums atomic.Int64
	var acknowledged, unanswered sync.Map
	for round := 0; ; round++ {
		s := start(t, dir)
		unanswered.Range(func(batch, _ any) bool {
			if unanswered.Delete(batch); batch.(int)%2 == 0 {
				if !s.send(batch.(int)) {
					t.Fatalf("the retry of batch %d under its key failed", batch)
				}
				acknowledged.Store(batch, nil)
			}
			return true
		})
		if round > 0 {
			check(t, s, &acknowledged)
		} else if !s.send(0) {
			t.Fatal("the first write failed")
		}
		acknowledged.Store(0, nil)
		if round == *kills {
			_, _ = s.Process.Signal(os.Interrupt), s.Wait()
			t.Logf("%d kills; %d batches sent, %d VACUUMs done", round, next.Load(), vacuums.Load())
			return
		}

		var clients sync.WaitGroup
		for range 4 {
			clients.Go(func() {
				batch := int(next.Add(1))
				for ; s.send(batch); batch = int(next.Add(1)) {
					acknowledged.Store(batch, nil)
				}
				unanswered.Store(batch, nil)
			})
		}
		clients.Go(func() {
			for ok := true; ok; vacuums.Add(1) {
				_, ok = s.post("query", "", `{"sql": "VACUUM"}`)
			}
			vacuums.Add(-1)
		})
		time.Sleep(time.Duration(20+random.IntN(300)) * time.Millisecond)
		_, _ = s.Process.Kill(), s.Wait()
		clients.Wait()
	}
}

func check(t *testing.T, s server, acknowledged *sync.Map) {
	rows, ok := s.post("query", "", `{"sql": "SELECT batch, count(*), count(DISTINCT i), count(DISTINCT _version) FROM t GROUP BY 1"}`)
	if !ok {
		t.Fatal("the table cannot be read")
	}
	stored := map[int]bool{}
	for _, row := range rows {
		if stored[row[0]] = true; row[1] != sizeOf(row[0]) || row[2] != row[1] || row[3] != 1 {
			t.Fatalf("batch %d of %d events has (rows, distinct rows, versions) %v", row[0], sizeOf(row[0]), row[1:])
		}
	}
	acknowledged.Range(func(batch, _ any) bool {
		if !stored[batch.(int)] {
			t.Fatalf("the acknowledged batch %d is lost", batch)
		}
		return true
	})
}

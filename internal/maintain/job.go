package maintain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

const (
	// A job that fails waits this long, and twice as long after each further failure.
	firstRetry, longestRetry = time.Second, 5 * time.Minute
	// One that fails for an outage, which may end at any moment, waits no longer than this.
	outageRetry = 2 * time.Second
	// The fragments that a step failed on are left out of the next ones for this long, so that the rest go on.
	backOff = time.Minute
)

// A Job is what is shown of one, since the process began. Its JSON is what nodes show each other.
type Job struct {
	Tenant, Table, Name string // Table is "" for a job of the whole tenant
	Running             bool
	Steps, Failures     int64
	Elapsed             time.Duration // in all its steps
	LastRun             time.Time
	LastError           string
	LastFailure         time.Time
	RetryAt             time.Time // zero unless its last step failed
}

// State returns running, failing or idle.
func (j Job) State() string {
	if j.Running {
		return "running"
	} else if !j.RetryAt.IsZero() {
		return "failing"
	}
	return "idle"
}

type jobKey struct {
	table int64
	name  string
}

// A job is changed only by the goroutine that gives it steps. That holds the Worker's lock to change what is shown.
type job struct {
	Job
	table int64
	wait  time.Duration // after the last failure

	// These are of its last step.
	began            time.Time // by the node's clock
	version, defined int64
	more             bool
	// memo is its duty's to use.
	memo any
}

// memoOf returns what a job keeps from one step to the next.
func memoOf[T any](j *job) *T {
	if j.memo == nil {
		j.memo = new(T)
	}
	return j.memo.(*T)
}

func (w *Worker) job(tenant string, table catalog.Table, name string) *job {
	w.mu.Lock()
	defer w.mu.Unlock()
	jobs, key := w.jobs[tenant], jobKey{table.ID, name}
	if jobs[key] == nil {
		jobs[key] = &job{Job: Job{Tenant: tenant, Table: table.Name, Name: name}, table: table.ID}
	}
	return jobs[key]
}

func (w *Worker) forgetDropped(r *round) {
	exists := map[int64]bool{0: true}
	for _, table := range r.tables {
		exists[table.ID] = true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.jobs[r.Tenant] == nil {
		w.jobs[r.Tenant] = map[jobKey]*job{}
	}
	maps.DeleteFunc(w.jobs[r.Tenant], func(key jobKey, _ *job) bool { return !exists[key.table] })
}

// forgetFailures drops what has run out, since nothing asks about a fragment that is gone.
func (w *Worker) forgetFailures(now time.Time) {
	for name, at := range w.failed.Range {
		if now.Sub(at.(time.Time)) >= backOff {
			w.failed.Delete(name)
		}
	}
}

// record runs a step, and notes how it went.
func (w *Worker) record(r *round, step func() (more bool, err error)) (err error) {
	j, started, more := r.job, time.Now(), false
	w.mu.Lock()
	j.Running = true
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		j.Running, j.Steps, j.Elapsed, j.LastRun = false, j.Steps+1, j.Elapsed+time.Since(started), r.Now
		j.began, j.version, j.defined, j.more = started, r.Version, r.table.Defined, more || err != nil
		if !isFailure(err) {
			j.wait, j.RetryAt = 0, time.Time{}
			return
		}
		if j.wait = min(max(2*j.wait, firstRetry), longestRetry); isOutage(err) {
			j.wait = min(j.wait, outageRetry)
		}
		j.Failures, j.LastError, j.LastFailure, j.RetryAt = j.Failures+1, shown(err), r.Now, r.Now.Add(j.wait)
	}()
	defer fault.Recover(&err)
	more, err = step()
	return err
}

// shown is what a tenant may see of a failure. The further lines have addresses, or the stack of a panic.
func shown(err error) string {
	first, _, _ := strings.Cut(err.Error(), "\n")
	return first
}

func isFailure(err error) bool {
	return err != nil && !fault.Is(err, fault.Conflict) && !fault.Is(err, fault.Canceled)
}

func isOutage(err error) bool { return fault.Is(err, fault.Unavailable) && !fault.IsDiskFull(err) }

func (j *job) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s of %s: %w", j.Name, cmp.Or(j.Table, "tenant "+j.Tenant), err)
}

// Jobs lists a tenant's background jobs that have run, by table and name.
func (w *Worker) Jobs(tenant string) (jobs []Job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, j := range w.jobs[tenant] {
		if j.Steps > 0 || j.Running {
			jobs = append(jobs, j.Job)
		}
	}
	slices.SortFunc(jobs, func(a, b Job) int { return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Name, b.Name)) })
	return jobs
}

// blame notes the fragments that a step has failed on. If one of them then proves damaged, the others are cleared.
func (w *Worker) blame(r *round, err error, fragments ...*catalog.Fragment) error {
	r.suspects.Lock()
	defer r.suspects.Unlock()
	for i := 0; i < len(fragments) && isFailure(err) && !isOutage(err); i++ {
		w.failed.Store(fragments[i].Name, r.Now)
		r.suspects.list = append(r.suspects.list, fragments[i])
	}
	return err
}

// avoids reports whether a round should leave a fragment alone for now. Unless it is known to be damaged, a VACUUM tries it, so as to report the failure.
func (w *Worker) avoids(r *round, f *catalog.Fragment) bool {
	return r.table.State.IsDamaged(f.Name) || w.failedLately(f, r.Now) && r.vacuum == nil
}

func (w *Worker) failedLately(f *catalog.Fragment, now time.Time) bool {
	at, failed := w.failed.Load(f.Name)
	return failed && now.Sub(at.(time.Time)) < backOff
}

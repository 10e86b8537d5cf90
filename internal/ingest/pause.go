package ingest

// Pause holds back this node's commits to a table until resume is called, which must be soon. It
// lets a change that needs the table to stand still for a moment get its turn. One caller at a time may pause a table.
func (w *Writer) Pause(tenant, table string) (resume func()) {
	key, resumed := [2]string{tenant, table}, make(chan struct{})
	w.queue.paused.Store(key, resumed)
	return func() {
		w.queue.paused.CompareAndDelete(key, resumed)
		close(resumed)
	}
}

func (q *queue) awaitResume(w *write) {
	for i := range w.changes {
		if resumed, paused := q.paused.Load([2]string{w.snap.Tenant, w.changes[i].TableName}); paused {
			<-resumed.(chan struct{})
		}
	}
}

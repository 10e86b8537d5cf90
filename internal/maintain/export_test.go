package maintain

// SetMaxListing makes a table with more fragments a huge one.
func (w *Worker) SetMaxListing(most int) { w.maxListing = most }

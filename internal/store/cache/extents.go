package cache

import (
	"container/list"
	"slices"
	"sort"
)

// What the index takes for an object and for an extent, apart from its checksums.
const objectOverhead, extentOverhead = 320, 160

// An object is what the cache has of one in the store. All of this file is under the Store's lock.
type object struct {
	name, file string
	extents    []*extent
	used       *list.Element // nil once it has been dropped
	disk       int64
}

// An extent is a range of an object that came in one request.
type extent struct {
	object      *object
	offset, end int64
	arriving    chan struct{} // nil once it has arrived
	data        []byte        // nil unless it is in memory
	held        *list.Element
	sums        []uint32 // of each sector; nil unless it is on the disk
}

func (e *extent) overhead() int64 { return extentOverhead + 4*int64(len(e.sums)) }

// within returns the extents that overlap a range.
func (o *object) within(offset, end int64) []*extent {
	from := sort.Search(len(o.extents), func(i int) bool { return o.extents[i].end > offset })
	to := from
	for to < len(o.extents) && o.extents[to].offset < end {
		to++
	}
	return o.extents[from:to]
}

// covering returns the extents that hold a range, or nil unless all of it has arrived.
func (o *object) covering(offset, end int64) []*extent {
	if o == nil {
		return nil
	}
	extents := o.within(offset, end)
	for _, e := range extents {
		if e.offset > offset || e.arriving != nil {
			return nil
		}
		offset = e.end
	}
	if offset < end {
		return nil
	}
	return extents
}

func (o *object) place(offset int64) int {
	return sort.Search(len(o.extents), func(i int) bool { return o.extents[i].offset >= offset })
}

// claim adds an extent for each part of a range that has none, and returns those. The caller must fetch them.
func (s *Store) claim(name string, offset, end int64) (o *object, claimed []*extent) {
	if o = s.objects[name]; o == nil {
		s.made++
		o = &object{name: name, file: fileName(s.made)}
		s.objects[name], o.used = o, s.used.PushFront(o)
		s.memory += objectOverhead
	}
	s.used.MoveToFront(o.used)
	gap := func(to int64) {
		if offset < to {
			claimed = append(claimed, &extent{object: o, offset: offset, end: to, arriving: make(chan struct{})})
		}
	}
	for _, e := range o.within(offset, end) {
		gap(e.offset)
		offset = e.end
	}
	gap(end)
	for _, e := range claimed {
		o.extents = slices.Insert(o.extents, o.place(e.offset), e)
		s.memory += e.overhead()
	}
	return o, claimed
}

// settle ends the wait for an extent, which stays if it has a copy anywhere. It returns the objects that made room for it.
func (s *Store) settle(e *extent, data []byte, sums []uint32) (dropped []*object) {
	close(e.arriving)
	if e.arriving = nil; e.object.used == nil {
		return nil
	}
	e.sums, s.memory = sums, s.memory+4*int64(len(sums))
	if data != nil {
		e.data, e.held, s.memory = data, s.held.PushFront(e), s.memory+int64(len(data))
	} else if sums == nil {
		dropped = s.remove(e)
	}
	for s.memory > int64(s.config.Memory) && s.used.Len() > 0 {
		if s.held.Len() == 0 { // the index alone is too large
			dropped = append(dropped, s.drop(s.used.Back().Value.(*object)))
			continue
		}
		oldest := s.held.Back().Value.(*extent)
		if s.release(oldest); oldest.sums == nil {
			dropped = append(dropped, s.remove(oldest)...)
		}
	}
	return dropped
}

// release gives up an extent's copy in memory.
func (s *Store) release(e *extent) {
	if e.held != nil {
		s.held.Remove(e.held)
		s.memory -= int64(len(e.data))
		e.data, e.held = nil, nil
	}
}

// remove takes out an extent that has no copy. If it was the last, its object is dropped, and returned.
func (s *Store) remove(e *extent) []*object {
	o := e.object
	at := o.place(e.offset)
	o.extents, s.memory = slices.Delete(o.extents, at, at+1), s.memory-e.overhead()
	if len(o.extents) == 0 {
		return []*object{s.drop(o)}
	}
	return nil
}

// drop takes an object out of the cache, and returns it for unlink.
func (s *Store) drop(o *object) *object {
	if o.used == nil {
		return o
	}
	for _, e := range o.extents {
		s.release(e)
		s.memory -= e.overhead()
	}
	s.used.Remove(o.used)
	delete(s.objects, o.name)
	s.memory, s.disk = s.memory-objectOverhead, s.disk-o.disk
	o.extents, o.used = nil, nil
	return o
}

package event

const (
	// valueSize is what a value takes besides its bytes: its row, and a word or an offset.
	valueSize = 12
	meterStep = 64 << 10
)

// A Meter adds up the memory of one request's events, which can be far more than the size of the request.
type Meter struct {
	// Grown is told the total as it grows. Its error ends the request.
	Grown func(size int64) error
	size  int64
}

func (b *Builder) meter() error {
	more := int64(b.unmetered)
	if b.unmetered = 0; b.Meter == nil {
		return nil
	}
	b.Meter.size += more
	return b.Meter.Grown(b.Meter.size)
}

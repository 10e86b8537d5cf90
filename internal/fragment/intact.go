package fragment

import (
	"bytes"
	"context"

	"github.com/varve-db/varve/internal/fault"
)

// CheckBytes holds every byte of a whole fragment to its checksums, and its footer to a summary. It decodes no value.
func CheckBytes(ctx context.Context, name string, summary *Summary, data []byte) error {
	var s Scanner
	r, err := s.Open(ctx, name, summary, Memory(data), nil)
	if err != nil {
		return err
	} else if !bytes.HasPrefix(data, []byte(magic)) {
		return r.wrap(nil, fault.Corruption("it does not start as a fragment does"))
	}
	for i := 0; i < len(r.Columns) && err == nil; i++ {
		err = s.checkPieces(ctx, r, &r.Columns[i])
	}
	return err
}

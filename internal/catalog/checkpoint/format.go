// Package checkpoint is the stored form of a tenant's catalog at one version, and its place in a store.
// A backup is a checkpoint beside the fragments that it names; so is a node's own store.
//
// A checkpoint is a row of parts, so that neither writer nor reader holds more than one:
//
//	┌───────┬──────────┬─────────┬─────────────────┬─────────────┐
//	│ magic │ size u32 │ last u8 │ blob of records │ CRC-32C u32 │
//	└───────┴──────────┴─────────┴─────────────────┴─────────────┘
//	record:  sized JSON │ sized bytes of an inline fragment
//
// The size comes first because a store does not tell an object's. Each CRC starts from the one before, so that
// a part which is out of place, or is another checkpoint's, fails too. Every format keeps this frame, so
// that a later one can be told from damage. docs/format.md has the records.
package checkpoint

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
)

// Format is the version of the stored form, and the last byte of the magic.
const Format = 1

const (
	magic      = "VARVECP" + string(rune(Format))
	headerSize = len(magic) + 5
	crcSize    = 4

	// A part ends with the record that takes it past partSize, before compression.
	partSize = 4 << 20
	// maxPartSize leaves room for the largest record, which is an inline fragment of 64 MiB or a table's fields.
	maxPartSize = 256 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Encode gives put each part of a checkpoint in turn, and returns the tenant's record. put must not keep the bytes.
func Encode(records catalog.Records, put func(part []byte) error) (tenant *catalog.TenantRecord, err error) {
	var raw, part []byte
	var crc uint32
	encoder := encoding.Encoder{Effort: encoding.Best}
	flush := func(last byte) error {
		part = encoder.Blob(append(append(part[:0], magic...), 0, 0, 0, 0, last), raw)
		if raw = raw[:0]; len(part)+crcSize > maxPartSize {
			return fault.Internal.New("internal", "a record of the catalog is too large for a checkpoint")
		}
		binary.LittleEndian.PutUint32(part[len(magic):], uint32(len(part)+crcSize))
		crc = crc32.Update(crc, castagnoli, part)
		part = binary.LittleEndian.AppendUint32(part, crc)
		return put(part)
	}
	for record, err := range records {
		if err == nil && len(raw) >= partSize {
			err = flush(0)
		}
		var text, data []byte
		if err == nil {
			text, err = json.Marshal(record)
		}
		if err != nil {
			return nil, err
		} else if record.Tenant != nil {
			tenant = record.Tenant
		} else if record.Fragment != nil {
			data = record.Fragment.Data
		}
		raw = encoding.AppendSized(encoding.AppendSized(raw, text), data)
	}
	return tenant, flush(1)
}

// A source fills dst from an offset of a part. It is asked for each byte once, in order.
type source func(part int, dst []byte, offset int64) error

// decode returns the records of a checkpoint. It has been read whole, and found sound, only if they end without an error.
func decode(read source) catalog.Records {
	return func(yield func(*catalog.Record, error) bool) {
		r := reader{read: read}
		for {
			record, err := r.next()
			if record == nil && err == nil || !yield(record, err) || err != nil {
				return
			}
		}
	}
}

type reader struct {
	read      source
	parts     int
	last      bool
	crc       uint32
	part, raw []byte
	decoder   encoding.Decoder
	audit     audit
}

// next returns a record, or nil after the last.
func (r *reader) next() (*catalog.Record, error) {
	for r.decoder.Left() == 0 {
		if r.last {
			return nil, r.audit.end()
		} else if err := r.nextPart(); err != nil {
			return nil, err
		}
	}
	text, data := r.decoder.Sized(), r.decoder.Sized()
	if err := r.decoder.Err(); err != nil {
		return nil, err
	}
	record, parser := new(catalog.Record), json.NewDecoder(bytes.NewReader(text))
	parser.DisallowUnknownFields()
	if err := parser.Decode(record); err != nil {
		return nil, fault.Corruption("a record is damaged, or needs a newer release: %v", err)
	} else if record.Fragment != nil && len(data) > 0 {
		record.Fragment.Data = bytes.Clone(data)
	}
	if err := r.audit.see(record); err != nil {
		return nil, err
	}
	return record, nil
}

func (r *reader) nextPart() error {
	header := make([]byte, headerSize)
	if err := r.read(r.parts, header, 0); err != nil {
		return err
	}
	size, format := int(binary.LittleEndian.Uint32(header[len(magic):])), header[len(magic)-1]
	switch {
	case string(header[:len(magic)-1]) != magic[:len(magic)-1]:
		return fault.Corruption("part %d does not start as a checkpoint does", r.parts)
	case size < headerSize+crcSize || size > maxPartSize:
		return fault.Corruption("the size of part %d is damaged", r.parts)
	}
	// The size is not checked yet, so memory is taken only as bytes arrive.
	for r.part = append(r.part[:0], header...); len(r.part) < size; {
		have := len(r.part)
		r.part = append(r.part, make([]byte, min(size-have, partSize))...)
		if err := r.read(r.parts, r.part[have:], int64(have)); err != nil {
			return err
		}
	}
	end := size - crcSize
	if r.crc = crc32.Update(r.crc, castagnoli, r.part[:end]); r.crc != binary.LittleEndian.Uint32(r.part[end:]) {
		return fault.Corruption("part %d fails its checksum", r.parts)
	} else if format != Format {
		return fault.Newer("the checkpoint", int(format), Format)
	}
	r.decoder.Reset(r.part[headerSize:end])
	if r.raw = r.decoder.Blob(r.raw[:0]); r.decoder.Err() != nil {
		return r.decoder.Err()
	}
	r.decoder.Reset(r.raw)
	r.parts, r.last = r.parts+1, header[headerSize-1] != 0
	return nil
}

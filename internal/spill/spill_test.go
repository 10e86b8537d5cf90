package spill

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

func randomBatch(random *rand.Rand) *column.Batch {
	batch := &column.Batch{N: random.IntN(3000)}
	for _, t := range []column.Type{column.Int, column.Float, column.Text, column.Sketch, column.Int.Array()} {
		v, base, shift, nulls := column.New(t), random.Int64(), random.IntN(65), random.IntN(3)
		for range batch.N {
			switch {
			case random.IntN(2) < nulls:
				v.AppendNull()
			case t.IsWord():
				v.AppendWord(base + int64(random.Uint64()>>shift))
			default:
				v.AppendBytes([]byte(strings.Repeat(fmt.Sprint(random.Uint32()), random.IntN(4))))
			}
		}
		batch.Vectors = append(batch.Vectors, v)
	}
	return batch
}

func spell(batch *column.Batch) string {
	text := fmt.Sprint(batch.N)
	for _, v := range batch.Vectors {
		text += fmt.Sprint(v.Type, v.N, v.Words, v.Offsets, v.Nulls) + string(v.Data)
	}
	return text
}

func TestStreamsShareAFile(t *testing.T) {
	random, folder := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	disk := NewDisk(folder, 0)
	file := disk.Open()
	streams, written := []*Stream{file.NewStream(), file.NewStream(), file.NewStream()}, make([][]string, 3)
	for range 100 {
		i, batch := random.IntN(len(streams)), randomBatch(random)
		if _, err := streams[i].Write(batch, nil); err != nil {
			t.Fatal(err)
		}
		if written[i] = append(written[i], spell(batch)); random.IntN(5) > 0 {
			continue
		}
		reader := streams[i].NewReader()
		for _, want := range written[i] {
			if got, err := reader.Next(); err != nil || spell(got) != want {
				t.Fatalf("a batch came back changed: %v", err)
			}
		}
		if reader.More() {
			t.Fatal("a stream has more than was written")
		}
		streams[i].Clear()
		written[i] = nil
	}
	if names, _ := os.ReadDir(folder); len(names) > 0 || disk.Used() == 0 || disk.Used() > file.Written()/2 {
		t.Errorf("%d files have names, and %d bytes are held for %d written", len(names), disk.Used(), file.Written())
	}
	if file.Close(); disk.Used() != 0 {
		t.Errorf("%d bytes are still held", disk.Used())
	}
}

func TestEveryByteIsChecked(t *testing.T) {
	file := NewDisk(t.TempDir(), 0).Open()
	defer file.Close()
	stream := file.NewStream()
	data, err := stream.Write(&column.Batch{N: 2, Vectors: []*column.Vector{
		column.Of(column.Int, column.IntValue(math.MinInt64), column.IntValue(math.MaxInt64)), column.Of(column.Text, column.TextValue("a"), column.Value{}),
	}}, nil)
	for i := 0; i < len(data) && err == nil; i++ {
		data[i] ^= 1
		_, err = file.file.WriteAt(data, 0)
		if _, err := stream.NewReader().Next(); !fault.Is(err, fault.Corrupt) {
			t.Errorf("with byte %d changed: %v", i, err)
		}
		data[i] ^= 1
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestLimits(t *testing.T) {
	batch := &column.Batch{N: 1, Vectors: []*column.Vector{column.Of(column.Text, column.TextValue(strings.Repeat("a", pageSize)))}}
	write := func(file *File) error {
		t.Cleanup(file.Close)
		_, err := file.NewStream().Write(batch, nil)
		return err
	}
	limited := NewDisk(t.TempDir(), 3*pageSize)
	if err := write(limited.Open()); err != nil {
		t.Fatal(err)
	}
	roomless := NewDisk(t.TempDir(), 0)
	roomless.used.Store(math.MaxInt64 / 2) // as if other queries held more than any disk has free
	for want, err := range map[string]error{
		"192 KiB of disk": write(limited.Open()), "half of what was free": write(roomless.Open()),
		"the disk is full": failure(&os.PathError{Op: "write", Err: unix.ENOSPC}),
	} {
		if err == nil || fault.From(err).Code != "spill_limit" || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSweepRemovesOnlyItsOwnFiles(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{filePrefix + "1", "notes"} {
		if err := os.WriteFile(filepath.Join(folder, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	Sweep(folder)
	if left, err := os.ReadDir(folder); err != nil || len(left) != 1 || left[0].Name() != "notes" {
		t.Errorf("left %v: %v", left, err)
	}
}

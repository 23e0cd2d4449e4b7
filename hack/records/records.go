// Package records writes files whose every block can be checked, and keeps count of the blocks that a sync has acknowledged.
package records

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Size is that of one record.
const Size = 4096

// Stream is a file of records on the storage under test, and its journal on other storage.
type Stream struct {
	File string
	// Journal has one byte for each acknowledged record, so that it cannot be torn.
	Journal string
}

// In returns the stream of a directory, whose name must differ from those of the other streams.
func In(dir, journals string) Stream {
	return Stream{File: filepath.Join(dir, "records"), Journal: filepath.Join(journals, filepath.Base(dir))}
}

// record differs by stream and place, so that a misplaced write shows too.
func (s Stream) record(n int64) []byte {
	data := make([]byte, Size)
	_, _ = rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, filepath.Base(s.Journal), " ", n))).Read(data) // it cannot fail
	return data
}

// Acknowledged counts the records that must be there.
func (s Stream) Acknowledged() (int64, error) {
	info, err := os.Stat(s.Journal)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// Append writes the next record past the page cache, and syncs it only after a delay, in which the server alone has it.
// After an error, the next call writes the same one.
func (s Stream) Append(delay time.Duration) error {
	n, err := s.Acknowledged()
	if err != nil {
		return err
	}
	buffer, free, err := aligned(1)
	if err != nil {
		return err
	}
	defer free()
	copy(buffer, s.record(n))
	if err := syncAt(s.File, unix.O_DIRECT, buffer, n*Size, delay); err != nil {
		return err
	}
	return syncAt(s.Journal, 0, []byte{'.'}, n, 0)
}

func syncAt(path string, flags int, data []byte, offset int64, delay time.Duration) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flags, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, offset)
	time.Sleep(delay)
	return errors.Join(err, f.Sync(), f.Close())
}

// aligned returns memory for so many records, fit for direct I/O.
func aligned(records int) (buffer []byte, free func(), err error) {
	buffer, err = unix.Mmap(-1, 0, records*Size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	return buffer, func() { _ = unix.Munmap(buffer) }, err
}

// Report is the outcome of a check.
type Report struct {
	File         string
	Acknowledged int64
	// Lost has the numbers of the acknowledged records that are missing or changed.
	Lost []int64
}

// Check reads all acknowledged records, past the page cache.
func (s Stream) Check() (Report, error) {
	count, err := s.Acknowledged()
	if err != nil {
		return Report{}, err
	}
	f, err := os.OpenFile(s.File, os.O_RDONLY|unix.O_DIRECT, 0)
	if err != nil {
		return Report{}, err
	}
	defer func() { _ = f.Close() }()
	const atOnce = 256
	buffer, free, err := aligned(atOnce)
	if err != nil {
		return Report{}, err
	}
	defer free()
	report := Report{File: s.File, Acknowledged: count}
	for first := int64(0); first < count; first += atOnce {
		wanted := min(count-first, atOnce)
		clear(buffer)
		if _, err := f.ReadAt(buffer[:wanted*Size], first*Size); err != nil && !errors.Is(err, io.EOF) {
			return Report{}, err
		}
		for i := range wanted {
			if !bytes.Equal(buffer[i*Size:][:Size], s.record(first+i)) {
				report.Lost = append(report.Lost, first+i)
			}
		}
	}
	return report, nil
}

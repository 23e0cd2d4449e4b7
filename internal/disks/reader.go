package disks

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"

	"golang.org/x/sys/unix"
)

const (
	edgeSize  = 4 << 20
	chunkSize = 1 << 20
)

// reader reads a device that is open for direct I/O, which needs memory aligned to a page.
type reader struct {
	device io.ReaderAt
	buffer []byte
}

// span is a range of bytes.
type span struct{ from, to int64 }

// edges returns the first and the last bytes, which overlap in a short span.
func (s span) edges(length int64) []span {
	return []span{{s.from, min(s.from+length, s.to)}, {max(s.to-length, s.from), s.to}}
}

// withReader runs use with a reader of the device.
func withReader(device io.ReaderAt, use func(reader) error) error {
	buffer, err := unix.Mmap(-1, 0, chunkSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Munmap(buffer) }()
	return use(reader{device, buffer})
}

// runCheck runs a check with a reader of the device, and makes any failure the verdict Unreadable.
func runCheck(device io.ReaderAt, check func(reader) (verdict, error)) (v verdict) {
	if err := withReader(device, func(r reader) (err error) {
		v, err = check(r)
		return err
	}); err != nil {
		return readFailed(err)
	}
	return v
}

// read returns up to chunkSize bytes, which last until the next call. A short read is an error.
func (r reader) read(offset, length int64) ([]byte, error) {
	data := r.buffer[:length]
	_, err := r.device.ReadAt(data, offset)
	return data, err
}

// erased reports whether a range is all zeros or all ones.
func (r reader) erased(from, to int64) (bool, error) {
	var fill byte
	for offset := from; offset < to; offset += chunkSize {
		data, err := r.read(offset, min(chunkSize, to-offset))
		if err != nil {
			return false, err
		}
		if offset == from {
			fill = data[0]
		}
		if fill != 0 && fill != 0xff || data[0] != fill || !bytes.Equal(data[1:], data[:len(data)-1]) {
			return false, nil
		}
	}
	return true, nil
}

func (r reader) allErased(spans []span) (bool, error) {
	for _, s := range spans {
		if erased, err := r.erased(s.from, s.to); err != nil || !erased {
			return false, err
		}
	}
	return true, nil
}

// checksum identifies data that has no signature.
func (r reader) checksum(spans []span) (string, error) {
	var sum uint32
	for _, s := range spans {
		for offset := s.from; offset < s.to; offset += chunkSize {
			data, err := r.read(offset, min(chunkSize, s.to-offset))
			if err != nil {
				return "", err
			}
			sum = crc32.Update(sum, crc32.IEEETable, data)
		}
	}
	return fmt.Sprintf("%08x", sum), nil
}

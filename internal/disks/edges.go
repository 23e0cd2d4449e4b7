package disks

import (
	"bytes"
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

// inspect lends a reader to a check, and makes any failure the verdict.
func inspect(device io.ReaderAt, check func(reader) (verdict, error)) verdict {
	buffer, err := unix.Mmap(-1, 0, chunkSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return readFailed(err)
	}
	defer func() { _ = unix.Munmap(buffer) }()
	v, err := check(reader{device, buffer})
	if err != nil {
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

// edges judges a device by its first and last 4 MiB.
func (r reader) edges(size int64) (verdict, error) {
	for _, edge := range []struct {
		name string
		from int64
	}{{"first", 0}, {"last", size - edgeSize}} {
		erased, err := r.erased(edge.from, edge.from+edgeSize)
		if err != nil {
			return verdict{}, err
		}
		if erased {
			continue
		}
		if v, err := r.zfsLabel(size); err != nil || v.state != "" {
			return v, err
		}
		return inUse("has unrecognised data in its " + edge.name + " 4 MiB"), nil
	}
	return verdict{state: Blank}, nil
}

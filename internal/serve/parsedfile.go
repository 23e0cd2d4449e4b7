package serve

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
)

// ParsedFile reads a file each time, but parses it only when it has changed. A missing file is empty.
// It compares content, because a quick second change can leave size and times as they were.
type ParsedFile[T any] struct {
	Path  string
	Parse func(text string) T

	buffer bytes.Buffer
	known  bool
	data   []byte
	value  T
}

// Read returns what Parse has made of the file. It is not safe for concurrent use.
func (f *ParsedFile[T]) Read() (T, error) {
	f.buffer.Reset()
	file, err := os.Open(f.Path)
	if err == nil {
		_, err = f.buffer.ReadFrom(file)
		err = errors.Join(err, file.Close())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		var none T
		return none, err
	}
	if !f.known || !bytes.Equal(f.data, f.buffer.Bytes()) {
		f.known, f.data = true, bytes.Clone(f.buffer.Bytes())
		f.value = f.Parse(string(f.data))
	}
	return f.value, nil
}

package host

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// ErrDamaged is a record that was read whole, and makes no sense.
var ErrDamaged = errors.New("damaged")

// IgnoreDamaged returns err without ErrDamaged, for a caller that can do without a damaged record, which its owner
// writes again. Any other failure stays one, also if it is joined to that.
func IgnoreDamaged(err error) (rest error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range joined.Unwrap() {
			rest = errors.Join(rest, IgnoreDamaged(one))
		}
	} else if !errors.Is(err, ErrDamaged) {
		rest = err
	}
	return rest
}

// Store keeps records on the host, one JSON file each, readable by root only.
// Keys are names of objects. Calls for one key must not overlap.
type Store[T any] struct {
	Dir string
}

func (s Store[T]) path(key string) string {
	// An object's name can be too long for a file's name, once the temporary suffix is added.
	const most = 200
	if len(key) > most {
		sum := sha256.Sum256([]byte(key))
		key = fmt.Sprintf("%s_%x", key[:most], sum[:8])
	}
	return filepath.Join(s.Dir, key+".json")
}

// Get returns the record, or nil if there is none.
func (s Store[T]) Get(key string) (*T, error) { return readRecord[T](s.path(key)) }

// Put saves the record. It writes nothing if that is already saved.
func (s Store[T]) Put(key string, record T) error {
	data, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return err
	}
	_, err = WriteFile(s.path(key), append(data, '\n'), 0o600)
	return err
}

// Delete drops the record, if there is one.
func (s Store[T]) Delete(key string) error { return RemoveFile(s.path(key)) }

// Keys returns the records' keys in a stable order. A very long one is returned as it was shortened.
func (s Store[T]) Keys() ([]string, error) {
	entries, err := os.ReadDir(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var keys []string
	for _, entry := range entries {
		if key, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			keys = append(keys, key)
		}
	}
	return keys, err
}

// List returns the records in a stable order. With an error, it still returns those that it could read.
func (s Store[T]) List() ([]T, error) {
	keys, err := s.Keys()
	var records []T
	for _, key := range keys {
		record, readErr := readRecord[T](filepath.Join(s.Dir, key+".json"))
		if record != nil {
			records = append(records, *record)
		}
		err = errors.Join(err, readErr)
	}
	return records, err
}

func readRecord[T any](path string) (*T, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var record T
	if err := json.Unmarshal(data, &record); err != nil {
		return nil, fmt.Errorf("%s is %w: %s", path, ErrDamaged, err.Error())
	}
	return &record, nil
}

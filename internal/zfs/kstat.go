package zfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The kernel answers these reads from memory, without a lock of the pool, so they work while it is suspended.

// State returns an imported pool's state, such as ONLINE or SUSPENDED. It runs no command.
func (c *Client) State(pool string) (string, error) {
	state, err := os.ReadFile(filepath.Join(c.kstatDir, pool, "state"))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s: %w", pool, ErrNotImported)
	}
	return strings.TrimSpace(string(state)), err
}

// ARCStats returns the figures of arcstats by name, or none if the module is not loaded. It runs no command.
func (c *Client) ARCStats() (map[string]uint64, error) {
	k, err := readKstat(filepath.Join(c.kstatDir, "arcstats"))
	return k.numbers, err
}

// DatasetIO counts what was asked of a filesystem since it was mounted, or of a zvol since it got its device.
type DatasetIO struct {
	Reads, Writes, ReadBytes, WrittenBytes uint64
}

// DatasetIO returns the counts of a pool's datasets by name. It runs no command.
func (c *Client) DatasetIO(pool string) (map[string]DatasetIO, error) {
	files, err := filepath.Glob(filepath.Join(c.kstatDir, pool, "objset-*"))
	if err != nil {
		return nil, err
	}
	counts, created := map[string]DatasetIO{}, map[string]uint64{}
	for _, file := range files {
		k, readErr := readKstat(file)
		err = errors.Join(err, readErr)
		// Where a renamed zvol's kstat keeps the old name, that name belongs to the later one.
		if k.dataset == "" || k.created < created[k.dataset] {
			continue
		}
		created[k.dataset] = k.created
		counts[k.dataset] = DatasetIO{
			Reads: k.numbers["reads"], Writes: k.numbers["writes"], ReadBytes: k.numbers["nread"], WrittenBytes: k.numbers["nwritten"],
		}
	}
	return counts, err
}

type kstat struct {
	// created is in nanoseconds since boot.
	created uint64
	dataset string
	numbers map[string]uint64
}

// readKstat reads a header and rows of name, type and value. A kstat that is gone is empty.
func readKstat(file string) (kstat, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		// One that goes while it is open fails with EIO.
		if _, statErr := os.Stat(file); errors.Is(statErr, fs.ErrNotExist) {
			err = nil
		}
		return kstat{}, err
	}
	k := kstat{numbers: map[string]uint64{}}
	header, rows, _ := strings.Cut(string(text), "\n")
	if f := strings.Fields(header); len(f) == 7 {
		k.created, _ = strconv.ParseUint(f[5], 10, 64)
	}
	for row := range strings.SplitSeq(rows, "\n") {
		name, rest, _ := strings.Cut(row, " ")
		_, value, _ := strings.Cut(strings.TrimLeft(rest, " "), " ")
		if value = strings.TrimLeft(value, " "); name == "dataset_name" {
			k.dataset = value
		} else if number, err := strconv.ParseUint(value, 10, 64); err == nil {
			k.numbers[name] = number
		}
	}
	return k, nil
}

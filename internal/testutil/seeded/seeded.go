// Package seeded makes a package's property tests the same on every run. Only tests import it.
package seeded

import (
	"flag"
	"os"
	"strconv"
	"testing"
)

// Main runs the tests with this many checks of each property. -rapid.seed on the command line tries another seed.
func Main(m *testing.M, checks int) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(checks), "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	// Some properties save thousands of records, and on a disk each waits for fsync.
	if info, err := os.Stat("/dev/shm"); err == nil && info.IsDir() {
		if err := os.Setenv("TMPDIR", "/dev/shm"); err != nil {
			panic(err)
		}
	}
	m.Run()
}

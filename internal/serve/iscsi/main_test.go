package iscsi

import (
	"embed"
	"flag"
	"os"
	"testing"
)

// TestMain fixes the seed, so that a run can be repeated. -rapid.seed on the command line tries another.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	// The property tests save thousands of records, and on a disk each waits for fsync.
	if info, err := os.Stat("/dev/shm"); err == nil && info.IsDir() {
		if err := os.Setenv("TMPDIR", "/dev/shm"); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// The fixtures were recorded in the lab, from the configfs of Linux 6.12.
//
//go:embed testdata
var testdata embed.FS

func fixture(name string) string {
	data, err := testdata.ReadFile("testdata/" + name)
	if err != nil {
		panic(err)
	}
	return string(data)
}

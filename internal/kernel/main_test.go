package kernel

import (
	"embed"
	"flag"
	"testing"
)

// TestMain fixes the seed, so that a run can be repeated. -rapid.seed on the command line tries another.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// The fixtures were recorded in the lab, on Debian 13. The two lists of modules are excerpts.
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

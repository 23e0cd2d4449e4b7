package kernel

import (
	"embed"
	"testing"

	"github.com/zfs-operator/zfs-operator/internal/testutil/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 100) }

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

package smart

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func FuzzReport(f *testing.F) {
	for _, name := range []string{"nvme", "sas", "sata"} {
		out, err := os.ReadFile("testdata/" + name + ".json")
		require.NoError(f, err)
		f.Add(out)
	}
	f.Fuzz(func(t *testing.T, out []byte) {
		if r, err := parseReport(out); err == nil {
			assert.NotEmpty(t, r.reading().Verdict)
		}
	})
}

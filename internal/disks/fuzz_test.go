package disks

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
)

// FuzzProbes checks that a disk has no signatures only if wipefs says so, or says nothing.
func FuzzProbes(f *testing.F) {
	for _, seed := range []string{`{"signatures": [{"type": "ext4"}]}`, `{"signatures": []}`, `{}`, "null", "wipefs: error", "E:ID_MODEL_ENC=a\\x20\\xzz\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, out []byte) {
		if found, err := parseSignatures(out); err == nil && len(found) == 0 && len(bytes.TrimSpace(out)) > 0 {
			assert.Regexp(t, `\[\s*]`, string(out))
		}
		assert.True(t, parseUdevRecord(string(out)).known)
	})
}

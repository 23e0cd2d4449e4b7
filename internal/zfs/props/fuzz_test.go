package props

import (
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// FuzzProperty checks that what is accepted makes one argument name=value, and is accepted again as itself.
func FuzzProperty(f *testing.F) {
	for name := range native {
		for _, value := range []string{"On", "1Mi", "none", "-f", "a\nb"} {
			f.Add(name, value)
		}
	}
	f.Add("com.example:Note", `"größe" ../x`)
	f.Add("-o:x", "1")
	f.Add("mountpoint", "/srv/../etc")
	f.Fuzz(func(t *testing.T, name, text string) {
		for _, target := range []Target{Filesystem, Volume, Pool} {
			first, again := Wanted{zfs.Properties{}, target, zfs.V24}, Wanted{zfs.Properties{}, target, zfs.V24}
			if first.Add(name, text) != nil {
				continue
			}
			for name, value := range first.Values {
				assert.Regexp(t, `^[^-=,\s][^=,\s]*$`, name)
				assert.False(t, strings.ContainsFunc(value, unicode.IsControl) || strings.HasPrefix(name, zfs.MarkPrefix), "%q=%q", name, value)
				require.NoError(t, again.Add(name, value))
			}
			assert.Equal(t, first.Values, again.Values)
		}
	})
}

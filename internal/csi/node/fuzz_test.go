package node

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// FuzzMountOptions checks that accepted options, once joined for mount, hide no further option.
func FuzzMountOptions(f *testing.F) {
	f.Add("noatime, ro", `context="a,b"`)
	f.Add(`a="`, `,bind,"`)
	f.Fuzz(func(t *testing.T, first, second string) {
		options, err := parseOptions([]string{first, second})
		if err != nil {
			return
		}
		again, err := parseOptions([]string{strings.Join(options, ",")})
		require.NoError(t, err)
		assert.Equal(t, options, again)
	})
}

package outcome

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestUsage(t *testing.T) {
	for _, c := range []struct {
		shown v1alpha1.Usage
		bytes int64
		want  v1alpha1.Usage
	}{
		{"", 0, "0"},
		{"", 1536, "1.5Ki"},
		{"", 15847120699392, "14.4Ti"},
		{"", 1<<63 - 1, "8Ei"},
		{"nonsense", 1 << 30, "1Gi"},
		{"96Ki", 1 << 20, "96Ki"},
		{"96Ki", 2 << 20, "2Mi"},
		{"200Gi", 201 << 30, "200Gi"},
		{"200Gi", 197 << 30, "197Gi"},
	} {
		assert.Equal(t, c.want, Usage(c.shown, c.bytes))
	}
}

func TestUsageDoesNotFlapAtARoundingBoundary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bytes := rapid.Int64Range(0, 1<<62).Draw(t, "bytes")
		shown := Usage("", bytes)
		assert.Equal(t, shown, Usage(shown, bytes+rapid.Int64Range(-bytes/250, bytes/250).Draw(t, "change")))
	})
}

package block

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReadEdges(t *testing.T) {
	const size = 10 << 20
	for offset, blank := range map[int]bool{0: false, edgeSize - 1: false, edgeSize: true, size - edgeSize: false, size - 1: false} {
		device := make([]byte, size)
		device[offset] = 1
		content, err := readEdges(bytes.NewReader(device), size)
		require.NoError(t, err)
		require.Equal(t, Content{Blank: blank}, content, "with data at %d", offset)
	}

	device := make([]byte, 1<<20)
	_, err := readEdges(bytes.NewReader(device), size)
	require.Error(t, err, "a failed read must not pass for zeros")

	copy(device, "XFSB")
	device[xfsInProgress] = 1
	content, err := readEdges(bytes.NewReader(device), 1<<20)
	require.NoError(t, err)
	require.True(t, content.Unfinished)
}

func TestParseSignature(t *testing.T) {
	require.Equal(t, "ext4", parseSignature("DEVNAME=/dev/sda\nSEC_TYPE=ext2\nTYPE=ext4\n"))
	require.Equal(t, "gpt partition table", parseSignature("PTTYPE=gpt\n"))
	require.Empty(t, parseSignature("DEVNAME=/dev/sda\n"))
}

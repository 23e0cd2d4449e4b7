package disks

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

func sparseFile(t *testing.T, size int64) *os.File {
	f, err := os.Create(filepath.Join(t.TempDir(), "disk"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.Close()) })
	require.NoError(t, f.Truncate(size))
	return f
}

func writeAt(t require.TestingT, f *os.File, offset int64, data []byte) {
	_, err := f.WriteAt(data, offset)
	require.NoError(t, err)
}

func ones(n int) []byte { return bytes.Repeat([]byte{0xff}, n) }

// edgesOf leaves out the contents, which the tests of fingerprints cover.
func edgesOf(f *os.File, size int64) verdict {
	v := runCheck(f, func(r reader) (verdict, error) { return r.checkEdges(size) })
	v.contents = ""
	return v
}

func TestEdges(t *testing.T) {
	const size = minSize + 512
	first, last := inUse("has unrecognised data in its first 4 MiB"), inUse("has unrecognised data in its last 4 MiB")
	for name, c := range map[string]struct {
		offset int64
		data   []byte
		want   verdict
	}{
		"zeros":             {0, nil, verdict{state: Blank}},
		"ones":              {0, ones(size), verdict{state: Blank}},
		"data in between":   {edgeSize, bytes.Repeat([]byte("x"), size-2*edgeSize), verdict{state: Blank}},
		"first byte":        {0, []byte{1}, first},
		"end of first edge": {edgeSize - 1, []byte{1}, first},
		"start of last":     {size - edgeSize, []byte{1}, last},
		"last byte":         {size - 1, []byte{1}, last},
		"zeros, then ones":  {chunkSize, ones(edgeSize), first},
		"another fill":      {0, bytes.Repeat([]byte{0xaa}, edgeSize), first},
	} {
		t.Run(name, func(t *testing.T) {
			f := sparseFile(t, size)
			writeAt(t, f, c.offset, c.data)
			assert.Equal(t, c.want, edgesOf(f, size))
		})
	}
}

func TestEdgesSeeAnyOneByte(t *testing.T) {
	f := sparseFile(t, minSize)
	rapid.Check(t, func(t *rapid.T) {
		offset := rapid.SampledFrom([]int64{0, minSize - edgeSize}).Draw(t, "edge") +
			rapid.Int64Range(0, edgeSize/chunkSize-1).Draw(t, "chunk")*chunkSize + rapid.Int64Range(0, chunkSize-1).Draw(t, "offset")
		writeAt(t, f, offset, []byte{rapid.ByteMin(1).Draw(t, "byte")})
		defer writeAt(t, f, offset, []byte{0})
		require.Equal(t, InUse, edgesOf(f, minSize).state)
	})
}

func TestAShortReadIsNotBlank(t *testing.T) {
	assert.Equal(t, verdict{state: Unreadable, reason: "read failed: EOF"}, edgesOf(sparseFile(t, minSize-512), minSize))
}

func TestOpenRefusesAFileInPlaceOfADevice(t *testing.T) {
	err := checkOpened(sparseFile(t, minSize), identity{number: unix.Mkdev(0, 0), size: minSize})
	require.ErrorContains(t, err, "not the device that the kernel lists")
}

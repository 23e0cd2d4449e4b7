package zfs

import (
	"bytes"
	"encoding/binary"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyPlainStreamsPassInEitherByteOrder(t *testing.T) {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		encode := func(begin beginRecord) []byte {
			text, err := binary.Append(nil, order, begin)
			require.NoError(t, err)
			return append(text, "the rest"...)
		}
		plain := encode(beginRecord{Magic: streamMagic, VersionInfo: substream | rawFeature, ToGUID: 7, FromGUID: 6})
		header, whole, err := ReadStreamHeader(bytes.NewReader(plain))
		require.NoError(t, err)
		assert.Equal(t, StreamHeader{GUID: "7", Incremental: true, Raw: true}, header)
		text, err := io.ReadAll(whole)
		require.NoError(t, err)
		assert.Equal(t, plain, text)

		for name, begin := range map[string]beginRecord{
			"compound":  {Magic: streamMagic, VersionInfo: 2},
			"clone":     {Magic: streamMagic, VersionInfo: substream, Flags: cloneFlag},
			"no stream": {VersionInfo: substream},
		} {
			_, _, err := ReadStreamHeader(bytes.NewReader(encode(begin)))
			assert.ErrorIs(t, err, ErrNotPlain, name)
		}
	}
}

func TestAnEstimateIgnoresWhatTheTokenSays(t *testing.T) {
	estimate, err := parseEstimate("resume token contents:\n\ttoname = x\nfull\ttank/forged@a\t1\n\nincremental\ttank/my data#a\ttank/my data@b\t4096\nsize\t4096\n")
	require.NoError(t, err)
	assert.Equal(t, Estimate{Snapshot: "tank/my data@b", Bytes: 4096}, estimate)

	_, err = Stream{Token: "-R tank@a"}.args()
	assert.ErrorIs(t, err, ErrDeadToken)
}

func TestLineagesCountOnlyLocalMarks(t *testing.T) {
	lineages, err := parseLineages("t/a\tguid\t-\t1\nt/a\treceive_resume_token\t-\t1-a-b-c\nt/a\t" + MarkObject + "\tinherited from t\tZPool/t\n" +
		"t/a@new\tguid\t-\t3\nt/a@new\tcreatetxg\t-\t10\nt/a@new\tuserrefs\t-\t0\nt/a@new\tclones\t-\tt/b\nt/a@new\t" + MarkObject + "\tlocal\tReplication/r\n" +
		"t/a#old\tguid\t-\t2\nt/a#old\tcreatetxg\t-\t9\nt/a#old\tuserrefs\t-\t-\nt/a#old\tclones\t-\t\n")
	require.NoError(t, err)
	assert.Equal(t, map[string]*Lineage{"t/a": {GUID: "1", Token: "1-a-b-c", Points: []Point{
		{Name: "old", GUID: "2", TXG: 9, Bookmark: true},
		{Name: "new", GUID: "3", TXG: 10, Pinned: true, Owner: "Replication/r"},
	}}}, lineages)
}

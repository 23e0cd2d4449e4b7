package props

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

type text string

func (t text) Text() (string, error) { return string(t), nil }

// pairs reads "a=1 b=2".
func pairs[V ~string](list string) map[string]V {
	values := map[string]V{}
	for pair := range strings.FieldsSeq(list) {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = V(value)
	}
	return values
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"atime=false Exec=On setuid=no":             "atime=off exec=on setuid=off",
		"recordsize=1m quota=1Gi refquota=1GiB":     "recordsize=1048576 quota=1073741824 refquota=1073741824",
		"recordsize=1Mi RecordSize=1024K":           "recordsize=1048576",
		"quota=0 refquota=false reservation=1.5k":   "quota=none refquota=none reservation=1536",
		"compression=ZSTD acltype=posixacl":         "compression=zstd acltype=posix",
		"compression=gzip-6 dnodesize=2048":         "compression=gzip dnodesize=2k",
		"normalization=formd mountpoint=/srv//Ab/.": "normalization=formD mountpoint=/srv/Ab",
		"special_small_blocks=off snapshot_limit=0": "special_small_blocks=0 snapshot_limit=0",
		"org.Example:Flag=false org.example:n=1G":   "org.example:flag=false org.example:n=1G",
	} {
		w, err := Parse(pairs[text](typed), Filesystem, zfs.V23)
		require.NoError(t, err, typed)
		assert.EqualValues(t, pairs[string](want), w.Values, typed)
	}
}

func TestRefusalsNameTheFix(t *testing.T) {
	for _, c := range []struct {
		target            Target
		name, value, want string
	}{
		{Filesystem, "compresion", "lz4", "did you mean compression?"},
		{Filesystem, "colour-of-the-box", "red", "a user property has a colon"},
		{Filesystem, "sync", "sometimes", "use one of standard, always, disabled"},
		{Filesystem, "recordsize", "100K", "power of two"},
		{Filesystem, "quota", "-1", "write a size"},
		{Filesystem, "quota", "8E", "below 8E"},
		{Filesystem, "mountpoint", "/srv/../etc", "absolute path"},
		{Filesystem, "mountpoint", "srv", "absolute path"},
		{Filesystem, "refreservation", "auto", "zvols only"},
		{Filesystem, "sharenfs", "on", "spec.nfs"},
		{Filesystem, "keylocation", "prompt", "encryption"},
		{Filesystem, "ashift", "12", "ZPool's properties"},
		{Filesystem, "ZFS-operator.io:object", "Dataset/other", "operator's own record"},
		{Filesystem, "a:b", "one\ntwo", "line breaks"},
		{Filesystem, "a:b", "", "1 to 8191 bytes"},
		{Filesystem, "-o:b", "x", "does not start with a dash"},
		{Filesystem, "a:b,quota", "x", "letters, digits"},
		{Filesystem, "direct", "always", "needs OpenZFS 2.3 and the node has 2.1"},
		{Filesystem, "checksum", "BLAKE3", "needs OpenZFS 2.2"},
		{Volume, "VolSize", "1M", "spec.volume.size"},
		{Volume, "recordsize", "1M", "does not apply to a zvol"},
		{Pool, "autoreplace", "on", "would format"},
		{Pool, "feature@draid", "enabled", "compatibility"},
		{Pool, "compression", "lz4", "rootProperties"},
		{Pool, "a:b", "x", "need OpenZFS 2.2"},
	} {
		_, err := Parse(map[string]text{c.name: text(c.value)}, c.target, zfs.V21)
		var refusal *Error
		require.ErrorAs(t, err, &refusal, c.name)
		assert.Equal(t, c.name, refusal.Name)
		assert.ErrorContains(t, err, c.want)
	}
	_, err := Parse(pairs[text]("atime=on Atime=off"), Filesystem, zfs.V23)
	assert.ErrorContains(t, err, "keep one")
}

func TestEverySpellingOfASizeIsBinary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, power := rapid.Int64Range(0, 8191).Draw(t, "n"), rapid.IntRange(1, 5).Draw(t, "power")
		unit := rapid.SampledFrom([]string{" kmgtp", " KMGTP"}).Draw(t, "case")[power]
		size, err := ParseSize(fmt.Sprintf("%d%c%s", n, unit, rapid.SampledFrom([]string{"", "i", "B", "iB"}).Draw(t, "suffix")))
		require.NoError(t, err)
		assert.Equal(t, n<<(10*power), size)
	})
}

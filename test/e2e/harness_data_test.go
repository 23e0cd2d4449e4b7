//go:build e2e

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// place is a file or block device, as one user of one machine sees it.
type place struct {
	on   node
	path string
	uid  int
}

// The sample lies beyond what a writer reaches, so that one place can hold both.
const (
	sampleSize  = 256 << 10
	sampleIndex = 64
)

func (p place) asUser() string {
	if p.uid == 0 {
		return ""
	}
	return fmt.Sprintf("setpriv --reuid %[1]d --regid %[1]d --clear-groups ", p.uid)
}

// tryWrite stores and syncs a random sample, and returns its checksum.
func (p place) tryWrite() (string, error) {
	// Or dd would make a regular file where a device is missing.
	conv := "notrunc,fsync"
	if strings.HasPrefix(p.path, "/dev/") {
		conv += ",nocreat"
	}
	return p.on.try(`sample=$(mktemp); trap 'rm $sample' EXIT
		head -c %[1]d /dev/urandom >$sample
		%[2]sdd of=%[3]s bs=%[1]d seek=%[4]d conv=%[5]s status=none <$sample
		cksum <$sample`, sampleSize, p.asUser(), quote(p.path), sampleIndex, conv)
}

func (p place) write(t *testing.T) string {
	t.Helper()
	sum, err := p.tryWrite()
	require.NoError(t, err)
	return sum
}

// read returns the checksum of the sample, which it fetches past the page cache.
func (p place) read(t *testing.T) string {
	t.Helper()
	return p.on.sh(t, `sample=$(mktemp); trap 'rm $sample' EXIT
		%sdd if=%s bs=%d skip=%d count=1 iflag=direct status=none >$sample
		cksum <$sample`, p.asUser(), quote(p.path), sampleSize, sampleIndex)
}

// roundTrip writes a sample and reads it back.
func (p place) roundTrip(t *testing.T) string {
	t.Helper()
	sum := p.write(t)
	require.Equal(t, sum, p.read(t), "%s on %s", p.path, p.on)
	return sum
}

// writer appends and syncs a numbered record every second, through one descriptor that stays open.
type writer struct {
	place
	dir  string
	stop func()
}

func (p place) startWriter(t *testing.T) writer {
	t.Helper()
	dir := p.on.tempDir(t, "/run")
	p.on.sh(t, "cd %s; : >synced; : >errors; chmod 666 synced errors", dir)
	loop := fmt.Sprintf(`exec 2>>%[1]s/errors 3<>%[2]s
		n=0
		while n=$((n + 1)); do
			printf '%%4095d\n' $n | dd bs=4096 iflag=fullblock conv=fsync status=none >&3
			echo $n >>%[1]s/synced
			sleep 1
		done`, dir, quote(p.path))
	w := writer{p, dir, p.on.background(t, "exec "+p.asUser()+"sh -euc "+quote(loop))}
	w.advance(t)
	return w
}

func (w writer) synced() (int, error) {
	out, err := w.on.try("wc -l <%[1]s/synced; cat %[1]s/errors", w.dir)
	if err != nil {
		return 0, err
	}
	count, complaint, failed := strings.Cut(out, "\n")
	if failed {
		return 0, fmt.Errorf("%w: the writer failed after %s records: %s", errHopeless, count, complaint)
	}
	return strconv.Atoi(count)
}

// advance waits until the writer has synced a record that it began after the call, and returns how many it has.
func (w writer) advance(t *testing.T) (count int) {
	t.Helper()
	before, err := w.synced()
	require.NoError(t, err)
	eventually(t, "writes to "+w.path, func() (err error) {
		if count, err = w.synced(); err == nil && count < before+2 {
			return fmt.Errorf("it stands at record %d", count)
		}
		return err
	})
	return count
}

// finish checks that the writer still works, has seen no error, and has lost no record.
func (w writer) finish(t *testing.T) {
	t.Helper()
	count := w.advance(t)
	w.stop()
	var want []string
	for n := range count {
		want = append(want, strconv.Itoa(n+1))
	}
	have := w.on.sh(t, `%sdd if=%s bs=4096 count=%d iflag=direct status=none | tr -d ' \000'`, w.asUser(), quote(w.path), count)
	assert.Equal(t, want, strings.Fields(have), "records in %s", w.path)
}

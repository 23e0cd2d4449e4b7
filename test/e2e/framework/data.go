//go:build e2e

package framework

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Place is a file or block device, as one user of one machine sees it.
type Place struct {
	On   Node
	Path string
	UID  int
}

// SampleSize and SampleIndex are the sample's bytes, and its offset in blocks of that size.
// It lies beyond what a Writer reaches, so that one place can hold both.
const (
	SampleSize  = 256 << 10
	SampleIndex = 64
)

func (p Place) asUser() string {
	if p.UID == 0 {
		return ""
	}
	return fmt.Sprintf("setpriv --reuid %[1]d --regid %[1]d --clear-groups ", p.UID)
}

// TryWrite stores and syncs a random sample, and returns its checksum.
func (p Place) TryWrite() (string, error) {
	// Or dd would make a regular file where a device is missing.
	conv := "notrunc,fsync"
	if strings.HasPrefix(p.Path, "/dev/") {
		conv += ",nocreat"
	}
	return p.On.Try(`sample=$(mktemp); trap 'rm $sample' EXIT
		head -c %[1]d /dev/urandom >$sample
		%[2]sdd of=%[3]s bs=%[1]d seek=%[4]d conv=%[5]s status=none <$sample
		cksum <$sample`, SampleSize, p.asUser(), Quote(p.Path), SampleIndex, conv)
}

// Write is TryWrite that must succeed.
func (p Place) Write(t *testing.T) string {
	t.Helper()
	sum, err := p.TryWrite()
	require.NoError(t, err)
	return sum
}

// Read returns the checksum of the sample, which it fetches past the page cache.
func (p Place) Read(t *testing.T) string {
	t.Helper()
	return p.On.Sh(t, `sample=$(mktemp); trap 'rm $sample' EXIT
		%sdd if=%s bs=%d skip=%d count=1 iflag=direct status=none >$sample
		cksum <$sample`, p.asUser(), Quote(p.Path), SampleSize, SampleIndex)
}

// RoundTrip writes a sample and reads it back.
func (p Place) RoundTrip(t *testing.T) string {
	t.Helper()
	sum := p.Write(t)
	require.Equal(t, sum, p.Read(t), "%s on %s", p.Path, p.On)
	return sum
}

// Writer is a process that appends and syncs a numbered record every second, through one descriptor that stays open.
type Writer struct {
	Place
	dir  string
	stop func()
}

// StartWriter returns a Writer that has begun to write here.
func (p Place) StartWriter(t *testing.T) Writer {
	t.Helper()
	dir := p.On.TempDir(t, "/run")
	p.On.Sh(t, "cd %s; : >synced; : >errors; chmod 666 synced errors", dir)
	loop := fmt.Sprintf(`exec 2>>%[1]s/errors 3<>%[2]s
		n=0
		while n=$((n + 1)); do
			printf '%%4095d\n' $n | dd bs=4096 iflag=fullblock conv=fsync status=none >&3
			echo $n >>%[1]s/synced
			sleep 1
		done`, dir, Quote(p.Path))
	w := Writer{p, dir, p.On.Background(t, "exec "+p.asUser()+"sh -euc "+Quote(loop))}
	w.advance(t)
	return w
}

func (w Writer) synced() (int, error) {
	out, err := w.On.Try("wc -l <%[1]s/synced; cat %[1]s/errors", w.dir)
	if err != nil {
		return 0, err
	}
	count, complaint, failed := strings.Cut(out, "\n")
	if failed {
		return 0, fmt.Errorf("%w: the writer failed after %s records: %s", ErrHopeless, count, complaint)
	}
	return strconv.Atoi(count)
}

// advance waits until the writer has synced a record that it began after the call, and returns how many it has.
func (w Writer) advance(t *testing.T) (count int) {
	t.Helper()
	before, err := w.synced()
	require.NoError(t, err)
	Eventually(t, "writes to "+w.Path, func() (err error) {
		if count, err = w.synced(); err == nil && count < before+2 {
			return fmt.Errorf("it stands at record %d", count)
		}
		return err
	})
	return count
}

// Finish checks that the writer still works, has seen no error, and has lost no record.
func (w Writer) Finish(t *testing.T) {
	t.Helper()
	count := w.advance(t)
	w.stop()
	var want []string
	for n := range count {
		want = append(want, strconv.Itoa(n+1))
	}
	have := w.On.Sh(t, `%sdd if=%s bs=4096 count=%d iflag=direct status=none | tr -d ' \000'`, w.asUser(), Quote(w.Path), count)
	assert.Equal(t, want, strings.Fields(have), "records in %s", w.Path)
}

//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// busyPod overwrites the next block of a file in each claim every second, through a descriptor that stays open.
// It never gives up, and keeps its tally on the node, where it can be read without the API server.
type busyPod struct{ pod }

const recordLoop = `exec 2>>$log.errors 3<>$v/records
	n=0
	while n=$((n + 1)); do
		if echo $n | dd bs=4096 conv=sync,fsync status=none >&3; then echo $n >>$log.synced; else echo "record $n failed" >&2; fi
		sleep 1
	done`

func startBusyPods(t *testing.T, pods ...pod) []busyPod {
	t.Helper()
	for i, p := range pods {
		pods[i].hostDir = p.on.tempDir(t, "/run")
		p.on.sh(t, "chmod 777 %s", pods[i].hostDir)
	}
	return mapped(startPods(t, pods...), func(p pod) busyPod {
		p.each(t, `dd if=/dev/zero of=$v/records bs=1M count=4 conv=fsync status=none
			export v log=/host/${v##*/}
			: >$log.synced; : >$log.errors
			setsid sh -c `+quote(recordLoop)+` </dev/null >/dev/null 2>&1 &
			echo started`)
		b := busyPod{p}
		b.advance(t)
		return b
	})
}

// tally returns how many records each claim has acknowledged, and what errors there were.
func (b busyPod) tally(t *testing.T) (counts []int, failures string) {
	t.Helper()
	names := strings.Join(mapped(b.claims, func(c claim) string { return c.name }), " ")
	out := b.on.sh(t, "cd %s; for c in %s; do wc -l <$c.synced; done; grep -m3 -H . *.errors || true", b.hostDir, names)
	lines := strings.Split(out, "\n")
	return mapped(lines[:len(b.claims)], func(line string) int {
		count, err := strconv.Atoi(line)
		require.NoError(t, err)
		return count
	}), strings.Join(lines[len(b.claims):], "\n")
}

// advance waits until each claim has taken a record that was begun after the call. Any error so far fails the test.
func (b busyPod) advance(t *testing.T) (counts []int) {
	t.Helper()
	before, _ := b.tally(t)
	awaitVolumes(t, "writes of "+b.String(), func() error {
		var failures string
		if counts, failures = b.tally(t); failures != "" {
			return fmt.Errorf("%w: %s", errHopeless, failures)
		}
		for i, c := range b.claims {
			if counts[i] < before[i]+2 {
				return fmt.Errorf("%s stands at record %d", c, counts[i])
			}
		}
		return nil
	})
	return counts
}

// assertUndisturbed checks that the pod still writes, has seen no error, and has lost no record.
func (b busyPod) assertUndisturbed(t *testing.T) {
	t.Helper()
	count := slices.Min(b.advance(t))
	var want []string
	for n := range count {
		want = append(want, strconv.Itoa(n+1))
	}
	b.on.dropCaches(t)
	for i, line := range b.each(t, fmt.Sprintf(`dd if=$v/records bs=4096 count=%d status=none | tr -d '\000' | xargs`, count)) {
		assert.Equal(t, want, strings.Fields(line), "records in %s", b.claims[i])
	}
}

package disks

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// asParts returns the parts that use these devices as they are.
func asParts(devices ...Device) []Part {
	parts := make([]Part, len(devices))
	for i, device := range devices {
		parts[i].Device = device
	}
	return parts
}

// refusal claims devices that must not be used, and returns the reason.
func (n *node) refusal(want ...Device) string {
	err := n.Claim(n.t.Context(), asParts(want...), func() error { return errors.New("the disks were used") })
	var refused *RefusedError
	require.ErrorAs(n.t, err, &refused)
	require.ErrorContains(n.t, err, want[len(want)-1].Name)
	return refused.Reason
}

func TestClaimProbesAgainAndThenUses(t *testing.T) {
	n := newNode(t)
	want := []Device{n.device("FIX000"), n.device("/dev/loop0"), n.device(n.device("FIX005").ID + "-part1")}
	n.commands = nil
	exclusive := false
	n.whenOpened("FIX000", func(e bool) error { exclusive = exclusive || e; return nil })

	failure := errors.New("zpool failed")
	require.Equal(t, failure, n.Claim(t.Context(), asParts(want...), func() error {
		assert.True(t, exclusive)
		require.Len(t, n.commands, 1)
		assert.Subset(t, n.commands[0].Args, []string{"--no-act", "/dev/loop0", "/dev/" + want[0].KernelName, "/dev/" + want[2].KernelName})

		n.takeOpened()
		assert.False(t, n.cache.diskChanged(want[0].KernelName))
		assert.Equal(t, "InUse is being wiped or added to a pool", stateOf(n.device("FIX000")))
		assert.Empty(t, n.takeOpened())
		n.write("loop0", 0, fixture(t, "label-data.gz"))
		return failure
	}))
	assert.Len(t, n.changes, 1, "the uevent that was held back")
	assert.Equal(t, Blank, n.device("FIX000").State)
	assert.Equal(t, InUse, n.device("/dev/loop0").State)
}

func TestClaimRefusesAndLaterScansSayWhy(t *testing.T) {
	for want, change := range map[string]func(n *node){
		"has unrecognised data in its last 4 MiB": func(n *node) { n.write(n.name("FIX000"), 1<<30-1, []byte{1}) },
		"has a btrfs signature":                   func(n *node) { n.signatures = []signature{{Device: n.name("FIX000"), Type: "btrfs"}} },
		"is held by md0":                          func(n *node) { n.put(n.sys("FIX000", "holders/md0"), "") },
		"read failed: input/output error":         func(n *node) { n.whenOpened("FIX000", func(bool) error { return errIO }) },
	} {
		t.Run(want, func(t *testing.T) {
			n := newNode(t)
			chosen := []Device{n.device("FIX012"), n.device("FIX000")}
			change(n)
			assert.Equal(t, want, n.refusal(chosen...))
			assert.Equal(t, want, n.device("FIX000").Reason)
			n.Invalidate()
			assert.Equal(t, want, n.device("FIX000").Reason)
		})
	}
}

func TestClaimRefusesAnotherDevice(t *testing.T) {
	const other = "is no longer the device that was chosen"
	for name, c := range map[string]struct {
		change func(n *node, path string)
		want   string
	}{
		"pulled":       {func(n *node, path string) { n.remove(path) }, "is gone"},
		"link moved":   {func(n *node, path string) { n.link(path, "../../"+n.name("FIX012")) }, other},
		"new serial":   {func(n *node, _ string) { n.edit("/run/udev/data/*", "FIX000", "NEW000") }, other},
		"replugged":    {func(n *node, _ string) { n.edit(n.sys("FIX000", "uevent"), "DISKSEQ=", "DISKSEQ=9") }, other},
		"resized":      {func(n *node, _ string) { n.put(n.sys("FIX000", "size"), "1000000") }, other},
		"twin arrived": {func(n *node, _ string) { n.edit("/run/udev/data/*", "FIX012", "FIX000") }, "shares the serial"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			chosen := n.device("FIX000")
			c.change(n, chosen.Path)
			assert.Contains(t, n.refusal(chosen), c.want)
		})
	}
}

func TestClaimRefusesABadRequest(t *testing.T) {
	n := newNode(t)
	blank := n.device("FIX000")
	assert.Equal(t, "it was chosen twice", n.refusal(blank, blank))
	assert.Contains(t, n.refusal(n.device("FIX001")), "has an ext4 signature")
	assert.Contains(t, n.refusal(Device{Path: blank.Path, State: Blank}), "no longer the device")

	relabelled := n.device("FIX010")
	relabelled.State = Blank
	assert.Equal(t, "has a gpt partition table", n.refusal(relabelled))
}

func TestABusyDiskStaysInUseUntilItIsReleased(t *testing.T) {
	n := newNode(t)
	chosen := n.device("FIX000")
	n.whenOpened("FIX000", func(exclusive bool) error {
		if exclusive {
			return unix.EBUSY
		}
		return nil
	})
	assert.Contains(t, n.refusal(chosen), "is held open")
	n.Invalidate()
	assert.Equal(t, InUse, n.device("FIX000").State)

	n.whenOpened("FIX000", func(bool) error { return nil })
	n.Invalidate()
	assert.Equal(t, Blank, n.device("FIX000").State)
}

func TestClaimNeedsAnAnswerFromWipefs(t *testing.T) {
	n := newNode(t)
	n.wipefsErr = errors.New("not found")
	assert.Equal(t, InUse, n.device("FIX009").State)
	require.ErrorIs(t, n.Claim(t.Context(), asParts(n.device("FIX000")), func() error { return nil }), n.wipefsErr)
}

func TestClaimsTakeTurns(t *testing.T) {
	n := newNode(t)
	first, second := n.device("FIX000"), n.device("FIX012")
	require.NoError(t, n.Claim(t.Context(), asParts(first), func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		require.ErrorIs(t, n.Claim(ctx, asParts(second), func() error { return nil }), context.DeadlineExceeded)
		return nil
	}))
	require.NoError(t, n.Claim(t.Context(), asParts(second), func() error { return nil }))
}

func TestClaimKeepsUdevFromRereadingTheTable(t *testing.T) {
	n := newNode(t)
	chosen := []Device{n.device("FIX000")}
	udev, err := os.Open(n.root + chosen[0].Path)
	require.NoError(t, err)
	defer func() { require.NoError(t, udev.Close()) }()
	lock := func(how int) error { return unix.Flock(int(udev.Fd()), how|unix.LOCK_NB) }

	require.NoError(t, n.Claim(t.Context(), asParts(chosen...), func() error {
		require.ErrorIs(t, lock(unix.LOCK_EX), unix.EWOULDBLOCK)
		return lock(unix.LOCK_SH)
	}))
	require.NoError(t, lock(unix.LOCK_EX))
	require.ErrorContains(t, n.Claim(t.Context(), asParts(chosen...), func() error { return nil }), "another program has locked it")
}

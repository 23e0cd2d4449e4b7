package disks

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// socket delivers messages. An empty one is an overflow.
type socket chan []byte

func (s socket) Read(p []byte) (int, error) {
	message, ok := <-s
	switch {
	case !ok:
		return 0, io.EOF
	case message == nil:
		return 0, unix.ENOBUFS
	}
	return copy(p, message), nil
}

func (s socket) Close() error { close(s); return nil }

func TestUeventDisk(t *testing.T) {
	disk := newNode(t).name("FIX005")
	for _, source := range []string{"kernel", "udev"} {
		message := fixture(t, "uevent-"+source+"-partition.bin")
		assert.Equal(t, disk, ueventDisk(message))
		assert.Empty(t, ueventDisk(fixture(t, "uevent-"+source+"-zvol.bin")))
		for length := range 64 {
			assert.Empty(t, ueventDisk(message[:length]))
		}
	}
}

func TestWatch(t *testing.T) {
	n := newNode(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	uevents, changed, done := make(socket), make(chan struct{}, 16), make(chan error, 1)
	go func() { done <- n.watch(ctx, uevents, func() { changed <- struct{}{} }) }()
	readAfterChange := func() []string {
		select {
		case <-changed:
		case <-time.After(10 * time.Second):
			require.FailNow(t, "no change was reported")
		}
		n.inventory()
		return n.takeOpened()
	}
	all := readAfterChange()

	uevents <- fixture(t, "uevent-kernel-zvol.bin")
	uevents <- fixture(t, "uevent-udev-partition.bin")
	assert.Equal(t, []string{n.name("FIX005") + "1"}, readAfterChange())

	uevents <- nil
	assert.ElementsMatch(t, all, readAfterChange())

	cancel()
	require.NoError(t, <-done)
}

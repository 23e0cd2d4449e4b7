package disks

import (
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"
)

// WithLock runs read under the node's disk lock, so while no disk is being claimed or wiped. A disk with an open
// partition cannot have its partition table read anew, which makes zpool create fail.
func (s *Scanner) WithLock(ctx context.Context, read func() error) error {
	if err := s.diskLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.diskLock.Release(1)
	return read()
}

// lockPartitionTable takes a shared flock on a disk, which keeps udev from rereading its table after zpool has written
// it. That would remove the new partition for a moment, and zpool create then fails with "no such pool or dataset".
// udev rereads only under an exclusive flock, and makes links under a shared one, which this does not hinder.
func (s *Scanner) lockPartitionTable(dev *blockDevice) (io.Closer, error) {
	device, err := s.prober.open(dev, false)
	if err != nil {
		return nil, err
	}
	for range 20 {
		if err = unix.Flock(int(device.Fd()), unix.LOCK_SH|unix.LOCK_NB); err == nil {
			return device, nil
		}
		pause()
	}
	return nil, errors.Join(fmt.Errorf("another program has locked it: %w", err), device.Close())
}

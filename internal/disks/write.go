package disks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// writeTimeout allows for a sleeping disk, and for udev at work on many others.
const writeTimeout = 3 * time.Minute

// writableDevice is a device that is open for direct writes, with the kernel's list of its partitions.
type writableDevice interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Sync() error
	rereadTable() error
	addPartition(Slice) error
	removePartition(number int) error
}

type kernelDevice struct{ *os.File }

func openForWriting(dev *blockDevice, exclusive bool) (writableDevice, error) {
	f, err := openNode(dev, os.O_RDWR, exclusive)
	if err != nil {
		return nil, err
	}
	return kernelDevice{f}, nil
}

func (d kernelDevice) rereadTable() error { return unix.IoctlSetInt(int(d.Fd()), unix.BLKRRPART, 0) }

func (d kernelDevice) addPartition(s Slice) error {
	return d.blkpg(unix.BLKPG_ADD_PARTITION, &unix.BlkpgPartition{Pno: int32(s.Number), Start: s.Start, Length: s.Size})
}

func (d kernelDevice) removePartition(number int) error {
	return d.blkpg(unix.BLKPG_DEL_PARTITION, &unix.BlkpgPartition{Pno: int32(number)})
}

func (d kernelDevice) blkpg(op int32, p *unix.BlkpgPartition) error {
	arg := unix.BlkpgIoctlArg{Op: op, Datalen: int32(unsafe.Sizeof(*p)), Data: (*byte)(unsafe.Pointer(p))}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, d.Fd(), unix.BLKPG, uintptr(unsafe.Pointer(&arg))); errno != 0 {
		return errno
	}
	return nil
}

// writer reads and writes a device through one aligned buffer.
type writer struct {
	reader
	writableDevice
}

func (w writer) zero(s span) error {
	clear(w.buffer)
	for offset := s.from; offset < s.to; offset += chunkSize {
		if _, err := w.WriteAt(w.buffer[:min(chunkSize, s.to-offset)], offset); err != nil {
			return err
		}
	}
	return nil
}

// withoutPartitions has the kernel drop a disk's partitions, which it refuses while any program has one open,
// and then runs change. If either fails, the kernel gets them back.
func (w writer) withoutPartitions(d *blockDisk, change func() error) (err error) {
	for _, p := range d.partitions {
		if err := retryWhileBusy(20, func() error { return w.removePartition(p.partition) }); err != nil {
			return fmt.Errorf("remove partition %d: %w", p.partition, err)
		}
		defer func() {
			if err != nil {
				_ = w.addPartition(p.slice())
			}
		}()
	}
	return change()
}

// retryWhileBusy repeats try while it fails with EBUSY, because udev holds a device for a moment whenever it looks at
// it.
func retryWhileBusy(retries int, try func() error) error {
	err := try()
	for ; retries > 0 && errors.Is(err, unix.EBUSY); retries-- {
		pause()
		err = try()
	}
	return err
}

// write opens a device and changes it. If that outlasts the timeout or ctx, the device cannot be probed,
// and so not be claimed, until it has ended.
func (s *Scanner) write(ctx context.Context, want Device, dev *blockDevice, exclusive bool, timeout time.Duration, change func(writer) error) error {
	v, err := s.prober.runWithTimeout(ctx, dev, timeout, func() verdict {
		var device writableDevice
		err := retryWhileBusy(3, func() (err error) {
			device, err = s.openForWriting(dev, exclusive)
			return err
		})
		if err == nil {
			err = errors.Join(withReader(device, func(r reader) error { return change(writer{r, device}) }), device.Close())
		}
		switch {
		case errors.Is(err, unix.EBUSY):
			return heldOpen
		case err != nil:
			return verdict{state: Unreadable, reason: withoutPath(err).Error()}
		}
		return verdict{}
	})
	switch {
	case err != nil:
		return err
	case v.busy:
		return &RefusedError{Device: want, Reason: v.reason}
	case v.state != "":
		return fmt.Errorf("write to disk %s: %s", want.Name, v.reason)
	}
	return nil
}

package vmlab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// QEMU takes the same JSON on its command line and on its monitor, so a disk is the same at boot as when hot-plugged.

func (l *Lab) blockdev(n Node, d DiskState) json.RawMessage {
	// A guest's flush still reaches the host's page cache, which outlives QEMU.
	options := fmt.Sprintf(`"driver": "qcow2", "file": {"driver": "file", "filename": %q, "cache": {"no-flush": true}}`, l.diskFile(n, d.Disk))
	if d.FailReads {
		// Above qcow2, which would answer for unallocated clusters without a read.
		options = `"driver": "raw", "file": {"driver": "blkdebug", "image": {` + options +
			`}, "inject-error": [{"event": "read_aio", "iotype": "read", "errno": 5}]}`
	}
	return fmt.Appendf(nil, `{"node-name": %q, "discard": "unmap", %s}`, d.ID(), options)
}

func (d DiskState) device() json.RawMessage {
	rotationRate := 7200
	if d.SSD {
		rotationRate = 1
	}
	return fmt.Appendf(nil, `{"driver": "scsi-hd", "id": %[1]q, "drive": %[1]q, "bus": "scsi%d.0", "scsi-id": %d, "lun": %d, `+
		`"serial": %q, "product": %q, "wwn": %d, "rotation_rate": %d, "physical_block_size": 4096}`,
		d.ID(), d.Address.Controller, d.Address.Target, d.Address.LUN, d.Serial, d.Model, d.WWN, rotationRate)
}

func (l *Lab) attach(ctx context.Context, n Node, d DiskState) error {
	if err := l.qmp(ctx, n, "blockdev-add", l.blockdev(n, d)); err != nil {
		return err
	}
	if err := l.qmp(ctx, n, "device_add", d.device()); err != nil {
		return errors.Join(err, l.closeBlockdev(ctx, n, d))
	}
	return nil
}

func (l *Lab) detach(ctx context.Context, n Node, d DiskState) error {
	if err := l.qmp(ctx, n, "device_del", fmt.Appendf(nil, `{"id": %q}`, d.ID())); err != nil {
		return err
	}
	return l.closeBlockdev(ctx, n, d)
}

// closeBlockdev retries, because a device lets go of its file a moment after it is deleted.
func (l *Lab) closeBlockdev(ctx context.Context, n Node, d DiskState) error {
	return waitFor(ctx, "QEMU to close "+d.Serial, func(ctx context.Context) error {
		return l.qmp(ctx, n, "blockdev-del", fmt.Appendf(nil, `{"node-name": %q}`, d.ID()))
	}, l.vm(n))
}

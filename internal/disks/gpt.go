package disks

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/diskfs/go-diskfs/partition/gpt"
	"golang.org/x/sys/unix"
)

// table is a disk's GPT.
type table struct {
	gpt          *gpt.Table
	size, sector int64
}

func (d *blockDisk) newTable() *table {
	sector := max(d.logicalSector, sysfsSector)
	return &table{
		gpt:  &gpt.Table{LogicalSectorSize: sector, PhysicalSectorSize: d.physicalSector},
		size: d.usableSize(&d.blockDevice), sector: int64(sector),
	}
}

// usableSize is the size of a device in whole sectors. A loop device can end in the middle of one.
func (d *blockDisk) usableSize(dev *blockDevice) int64 {
	return dev.identity.size - dev.identity.size%int64(max(d.logicalSector, sysfsSector))
}

// image is a sparse file in memory that stands in for the disk, whose direct I/O the library cannot do.
func (t *table) image() (*os.File, error) {
	fd, err := unix.MemfdCreate("gpt", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	image := os.NewFile(uintptr(fd), "gpt")
	if err := image.Truncate(t.size); err != nil {
		return nil, errors.Join(err, image.Close())
	}
	return image, nil
}

// readTable returns the disk's GPT, or nil if the disk can be read and has no valid one.
func (d *blockDisk) readTable(r reader) (*table, error) {
	t := d.newTable()
	image, err := t.image()
	if err != nil {
		return nil, err
	}
	defer func() { _ = image.Close() }()
	for _, offset := range []int64{0, t.size - tableSize} {
		data, err := r.read(offset, tableSize)
		if err != nil {
			return nil, err
		}
		if offset == 0 && !plausibleHeader(data[t.sector:]) || offset != 0 && !plausibleHeader(data[tableSize-t.sector:]) {
			continue
		}
		if _, err := image.WriteAt(data, offset); err != nil {
			return nil, err
		}
	}
	if t.gpt, _ = gpt.Read(image, int(t.sector), d.physicalSector); t.gpt == nil {
		return nil, nil
	}
	return t, nil
}

// plausibleHeader reports whether a GPT header has a list of entries of the usual size. The library allocates whatever
// a header asks.
func plausibleHeader(header []byte) bool {
	const countAt, entrySizeAt = 80, 84
	return binary.LittleEndian.Uint32(header[countAt:]) <= maxSlices &&
		binary.LittleEndian.Uint32(header[entrySizeAt:]) == gpt.PartitionEntrySize
}

// slices returns the partitions in the order in which they lie on the disk.
func (t *table) slices() []Slice {
	var all []Slice
	for _, p := range t.gpt.Partitions {
		all = append(all, Slice{Number: p.Index, Start: int64(p.Start) * t.sector, Size: int64(p.Size), Label: p.Name})
	}
	slices.SortFunc(all, func(a, b Slice) int { return cmp.Compare(a.Start, b.Start) })
	return all
}

func (t *table) add(s Slice) {
	t.gpt.Partitions = append(t.gpt.Partitions, &gpt.Partition{
		Index: s.Number, Start: uint64(s.Start / t.sector), Size: uint64(s.Size), Name: s.Label, Type: gpt.SolarisUsrAndAppleZFS,
	})
}

// write puts each copy on the disk in one piece, because the kernel ignores a disk whose first copy is torn.
// That copy goes first: with it alone, the slices and their labels are found after a crash.
func (t *table) write(w writer) error {
	image, err := t.image()
	if err != nil {
		return err
	}
	defer func() { _ = image.Close() }()
	if t.gpt.GUID != "" {
		// The disk may have grown.
		t.gpt.Resize(uint64(t.size))
	}
	t.gpt.ProtectiveMBR = true
	if err := t.gpt.Write(image, t.size); err != nil {
		return fmt.Errorf("make the partition table: %w", err)
	}
	// Past 2 TiB the library lets the length in the protective MBR wrap around, where it should stay at its largest.
	const lengthAt = 458
	length := binary.LittleEndian.AppendUint32(nil, uint32(min(t.size/t.sector-1, math.MaxUint32)))
	if _, err := image.WriteAt(length, lengthAt); err != nil {
		return err
	}
	for _, offset := range []int64{0, t.size - tableSize} {
		data := w.buffer[:tableSize]
		if _, err := image.ReadAt(data, offset); err != nil {
			return err
		}
		if _, err := w.WriteAt(data, offset); err != nil {
			return err
		}
	}
	return w.Sync()
}

package disks

import (
	"cmp"
	"encoding/binary"
	"strings"
)

// A vdev has two labels at each end. Each holds a list of settings, which ends in a checksum.
const (
	labelSize      = 256 << 10
	settingsOffset = 16 << 10
	settingsSize   = 112 << 10
	checksumSize   = 40
	checksumMagic  = 0x0210da7ab10c7a11
)

// zfsLabel looks for a label itself, because libblkid misses those of spare and cache devices,
// and udev is not told when the kernel writes one. It returns the zero verdict if there is none.
func (r reader) zfsLabel(size int64) (verdict, error) {
	var failure error
	end := size - size%labelSize
	for _, offset := range []int64{0, labelSize, end - 2*labelSize, end - labelSize} {
		settings, err := r.read(offset+settingsOffset, settingsSize)
		if err != nil {
			// A pool can be imported from any one label.
			failure = cmp.Or(failure, err)
			continue
		}
		checksum := settings[settingsSize-checksumSize:]
		if binary.LittleEndian.Uint64(checksum) == checksumMagic || binary.BigEndian.Uint64(checksum) == checksumMagic {
			return signature{Type: zfsMember, Label: poolName(settings)}.verdict(), nil
		}
	}
	return verdict{}, failure
}

// poolName finds the name in a label's settings, an nvlist in XDR. Spare and cache devices may have none.
func poolName(settings []byte) string {
	const (
		listHeader = 12
		pairHeader = 8
		// The key "name", and a value that is one string.
		namePair = "\x00\x00\x00\x04name\x00\x00\x00\x09\x00\x00\x00\x01"
		longest  = 255
	)
	for rest := settings[min(listHeader, len(settings)):]; len(rest) >= pairHeader; {
		size := int64(binary.BigEndian.Uint32(rest))
		if size < pairHeader || size > int64(len(rest)) {
			break
		}
		if value, ok := strings.CutPrefix(string(rest[pairHeader:size]), namePair); ok && len(value) >= 4 {
			name, _, _ := strings.Cut(value[4:min(len(value), 4+longest)], "\x00")
			return name
		}
		rest = rest[size:]
	}
	return ""
}

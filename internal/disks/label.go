package disks

import (
	"cmp"
	"encoding/binary"
	"strconv"
	"strings"
)

// A vdev has two labels at each end. Each holds a list of settings, which ends in a checksum.
const (
	labelSize     = 256 << 10
	nvlistOffset  = 16 << 10
	nvlistSize    = 112 << 10
	checksumSize  = 40
	checksumMagic = 0x0210da7ab10c7a11
)

// checkZFSLabel looks for a ZFS label, and returns the zero verdict if there is none. libblkid misses those of spare
// and cache devices, and udev is not told when the kernel writes one.
func (r reader) checkZFSLabel(size int64) (verdict, error) {
	var failure error
	end := size - size%labelSize
	for _, offset := range []int64{0, labelSize, end - 2*labelSize, end - labelSize} {
		settings, err := r.read(offset+nvlistOffset, nvlistSize)
		if err != nil {
			// A pool can be imported from any one label.
			failure = cmp.Or(failure, err)
			continue
		}
		checksum := settings[nvlistSize-checksumSize:]
		if binary.LittleEndian.Uint64(checksum) == checksumMagic || binary.BigEndian.Uint64(checksum) == checksumMagic {
			found := signature{Type: zfsMember, Label: poolName(settings), uuid: guid(settings, "pool_guid"), memberUUID: guid(settings, "guid")}
			v := found.verdict()
			v.contents = found.identify()
			return v, nil
		}
	}
	return verdict{}, failure
}

// poolName finds the name in a label's settings. Spare and cache devices may have none.
func poolName(settings []byte) string {
	const stringType, longest = 9, 255
	value := nvlistValue(settings, "name", stringType)
	if len(value) < 4 {
		return ""
	}
	name, _, _ := strings.Cut(value[4:min(len(value), 4+longest)], "\x00")
	return name
}

// guid returns a GUID from a label's settings, in decimal as udev has it.
func guid(settings []byte, key string) string {
	const uint64Type = 8
	value := nvlistValue(settings, key, uint64Type)
	if len(value) < 8 {
		return ""
	}
	return strconv.FormatUint(binary.BigEndian.Uint64([]byte(value)), 10)
}

// nvlistValue returns the one encoded value of a key in a label's settings, an nvlist in XDR.
func nvlistValue(settings []byte, key string, valueType uint32) string {
	const listHeader, pairHeader = 12, 8
	prefix := append(binary.BigEndian.AppendUint32(nil, uint32(len(key))), key...)
	prefix = append(prefix, make([]byte, -len(key)&3)...)
	prefix = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(prefix, valueType), 1)
	for rest := settings[min(listHeader, len(settings)):]; len(rest) >= pairHeader; {
		size := int64(binary.BigEndian.Uint32(rest))
		if size < pairHeader || size > int64(len(rest)) {
			break
		}
		if value, ok := strings.CutPrefix(string(rest[pairHeader:size]), string(prefix)); ok {
			return value
		}
		rest = rest[size:]
	}
	return ""
}

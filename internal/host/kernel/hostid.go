package kernel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// HostID returns the host id as ZFS sees it, in 8 hex digits. Unlike hostid(1), ZFS never derives one
// from the host's address: it takes the spl_hostid parameter, else /etc/hostid, else zero.
func HostID() (string, error) { return hostID(hostRoot) }

func hostID(root fs.FS) (string, error) {
	id, err := parameterHostID(root)
	if err == nil && id == 0 {
		id, err = fileHostID(root)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("read the host id: %w", err)
	}
	return fmt.Sprintf("%08x", id), nil
}

func parameterHostID(root fs.FS) (uint32, error) {
	text, err := fs.ReadFile(root, "sys/module/spl/parameters/spl_hostid")
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	id, err := strconv.ParseUint(strings.TrimSpace(string(text)), 0, 64)
	return uint32(id), err // ZFS keeps the low 32 bits too
}

func fileHostID(root fs.FS) (uint32, error) {
	data, err := fs.ReadFile(root, "etc/hostid")
	if err != nil || len(data) < 4 {
		return 0, err
	}
	return binary.NativeEndian.Uint32(data), nil
}

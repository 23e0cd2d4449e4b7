package nfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

const (
	clientsDir = "/proc/fs/nfsd/clients"
	locksFile  = "/proc/locks"
)

// holder is an NFSv4 client that has files of one filesystem open. The server knows nothing like it of NFSv3.
type holder struct {
	dir     string
	address netip.Addr
	inodes  []string
	// blocking says that it has a lock or a delegation, which others may wait for.
	blocking bool
}

var (
	addressLine = regexp.MustCompile(`(?m)^address: "(.+)"$`)
	stateLine   = regexp.MustCompile(`\{ type: (\w+),.*?superblock: "([0-9a-f]+:[0-9a-f]+):(\d+)"`)
)

// deviceText is how the kernel prints a device in a client's states and in /proc/locks.
func deviceText(n serve.DeviceNumber) string { return fmt.Sprintf("%02x:%02x", n.Major, n.Minor) }

func (s *Server) holders(device serve.DeviceNumber) (holders []holder, _ error) {
	clients, err := os.ReadDir(filepath.Join(s.root, clientsDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, client := range clients {
		h, readErr := s.readHolder(filepath.Join(clientsDir, client.Name()), deviceText(device))
		// The kernel gives ENXIO for a client that is just going.
		if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) && !errors.Is(readErr, unix.ENXIO) {
			return nil, readErr
		}
		if readErr == nil && len(h.inodes) > 0 {
			holders = append(holders, h)
		}
	}
	return holders, err
}

func (s *Server) readHolder(dir, device string) (holder, error) {
	h := holder{dir: dir}
	states, err := os.ReadFile(filepath.Join(s.root, dir, "states"))
	for line := range strings.Lines(string(states)) {
		if m := stateLine.FindStringSubmatch(line); m != nil && m[2] == device && !strings.HasSuffix(line, "admin-revoked }\n") {
			h.inodes, h.blocking = append(h.inodes, m[3]), h.blocking || m[1] != "open"
		}
	}
	if err != nil || len(h.inodes) == 0 {
		return h, err
	}
	info, err := os.ReadFile(filepath.Join(s.root, dir, "info"))
	if err != nil {
		return h, err
	}
	m := addressLine.FindSubmatch(info)
	if m == nil {
		return h, fmt.Errorf("%s/info names no address", dir)
	}
	at, err := netip.ParseAddrPort(string(m[1]))
	h.address = at.Addr().Unmap().WithZone("")
	return h, err
}

// Connected returns the addresses of the NFSv4 clients that have a file of the export open.
func (s *Server) Connected(ctx context.Context, e Export) (addresses []string, err error) {
	err = s.change(ctx, func(foreignExports) error {
		mounts, err := s.mounts.Read()
		if err != nil || mounts.Require(e.Dataset, e.Path) != nil {
			return err
		}
		holders, err := s.holders(mounts.Device(e.Path))
		for _, h := range holders {
			addresses = append(addresses, h.address.String())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return addresses, nil
}

// evict frees the locks, open files and delegations of the clients that an export no longer admits. They cannot give
// them back, and the server keeps them for as long as the client uses any other export.
func (s *Server) evict(e Export, foreign foreignExports) error {
	if last, done := s.evicted[e.Owner]; done && slices.Equal(last, e.Clients) {
		return nil
	}
	mounts, err := s.mounts.Read()
	// The kernel acts on whichever filesystem is at the path.
	if err != nil || !s.running() || mounts.Require(e.Dataset, e.Path) != nil || foreign.exporter(e.Path) != "" {
		return err
	}
	if err := s.evictFrom(e, mounts.Device(e.Path)); err != nil {
		return fmt.Errorf("free the locks of the clients that %s no longer admits: %w", e.Path, err)
	}
	s.evicted[e.Owner] = e.Clients
	return nil
}

// evictFrom has two means: the kernel revokes all state on a filesystem, or all of one client.
// The first is used if it costs nobody else anything. Otherwise the dropped client loses its locks on other exports too.
func (s *Server) evictFrom(e Export, device serve.DeviceNumber) error {
	isAdmitted := func(h holder) bool {
		_, ok := Match(e.Clients, netip.PrefixFrom(h.address, h.address.BitLen()))
		return ok
	}
	holders, err := s.holders(device)
	if err != nil || (len(e.Clients) > 0 && !slices.ContainsFunc(holders, func(h holder) bool { return !isAdmitted(h) })) {
		return err
	}
	shared := slices.ContainsFunc(holders, isAdmitted)
	if !shared && len(e.Clients) > 0 {
		if shared, err = s.hasOtherLocks(device, holders); err != nil {
			return err
		}
	}
	if !shared {
		if err := s.revoke(e.Path); err != nil {
			return err
		}
		if holders, err = s.holders(device); err != nil {
			return err
		}
	}
	for _, h := range holders {
		if h.blocking && !isAdmitted(h) {
			err = errors.Join(err, s.control(filepath.Join(h.dir, "ctl"), "expire"))
		}
	}
	return err
}

// hasOtherLocks reports whether a file that none of the holders has open is locked, as it may be over NFSv3.
func (s *Server) hasOtherLocks(device serve.DeviceNumber, holders []holder) (bool, error) {
	locks, err := os.ReadFile(filepath.Join(s.root, locksFile))
	for field := range strings.FieldsSeq(string(locks)) {
		inode, onDevice := strings.CutPrefix(field, deviceText(device)+":")
		if onDevice && !slices.ContainsFunc(holders, func(h holder) bool { return slices.Contains(h.inodes, inode) }) {
			return true, nil
		}
	}
	return false, err
}

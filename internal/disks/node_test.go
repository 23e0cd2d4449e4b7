package disks

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// TestMain makes every run the same. Flags on the command line still win.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func fixture(t *testing.T, name string) []byte {
	f, err := os.Open(filepath.Join("testdata", name))
	require.NoError(t, err)
	defer func() { require.NoError(t, f.Close()) }()
	var r io.Reader = f
	if strings.HasSuffix(name, ".gz") {
		r, err = gzip.NewReader(f)
		require.NoError(t, err)
	}
	data, err := io.ReadAll(r)
	require.NoError(t, err)
	return data
}

// node is the lab node of testdata/prepare.sh, laid out in a directory, with ordinary files for devices.
type node struct {
	*Scanner
	t *testing.T
	// disks is the listing as recorded, by serial, or by kernel name where there is none.
	disks map[string]*blockDisk

	mu sync.Mutex
	// onOpen can delay or fail the opening of a device.
	onOpen     func(name string, exclusive bool) error
	opened     []string
	commands   []host.Command
	signatures []signature
	wipefsErr  error
}

func newNode(t *testing.T) *node {
	n := &node{t: t, disks: map[string]*blockDisk{}}
	n.Scanner = NewScanner(n)
	var err error
	n.root, err = filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	n.prober.open = n.open

	for _, entry := range strings.Split("\n"+string(fixture(t, "node.txt")), "\n== ")[1:] {
		header, content, _ := strings.Cut(entry, "\n")
		if path, target, ok := strings.Cut(header, " -> "); ok {
			n.link(path, target)
		} else if strings.HasSuffix(header, "/") {
			require.NoError(t, os.MkdirAll(n.root+header, 0o755))
		} else {
			n.put(header, content)
		}
	}
	found, err := readDisks(n.root)
	require.NoError(t, err)
	for i, d := range found {
		n.disks[d.name], n.disks[d.identity.serial] = &found[i], &found[i]
		for _, dev := range d.all() {
			n.put("/dev/"+dev.name, "")
			require.NoError(t, os.Truncate(n.root+"/dev/"+dev.name, dev.identity.size))
		}
	}

	n.write(n.name("FIX006")+"1", 0, fixture(t, "label-data.gz"))
	n.write(n.name("FIX007")+"1", 0, fixture(t, "label-spare.gz"))
	n.write(n.name("FIX008")+"1", 0, fixture(t, "label-cache.gz"))
	n.write(n.name("FIX011")+"1", 0, fixture(t, "label-data.gz"))
	n.write(n.name("FIX009"), 4096, []byte("group descriptors"))
	n.write(n.name("FIX010"), 0, fixture(t, "interrupted-head.gz"))
	n.write(n.name("FIX010"), n.disks["FIX010"].identity.size-1<<20, fixture(t, "interrupted-tail.gz"))
	n.signatures, err = parseSignatures(fixture(t, "wipefs.json"))
	require.NoError(t, err)
	return n
}

func (n *node) name(serial string) string { return n.disks[serial].name }

func (n *node) sys(serial, attribute string) string {
	return "/sys/block/" + n.name(serial) + "/" + attribute
}

func (n *node) put(path, content string) {
	require.NoError(n.t, os.MkdirAll(filepath.Dir(n.root+path), 0o755))
	require.NoError(n.t, os.WriteFile(n.root+path, []byte(content), 0o600))
}

func (n *node) link(path, target string) {
	n.remove(path)
	require.NoError(n.t, os.MkdirAll(filepath.Dir(n.root+path), 0o755))
	require.NoError(n.t, os.Symlink(target, n.root+path))
}

func (n *node) remove(path string) { require.NoError(n.t, os.RemoveAll(n.root+path)) }

// edit replaces text in the files that match a glob, and fails if none has it.
func (n *node) edit(glob, from, to string) {
	paths, err := filepath.Glob(n.root + glob)
	require.NoError(n.t, err)
	edited := false
	for _, path := range paths {
		old, err := os.ReadFile(path)
		require.NoError(n.t, err)
		edited = edited || strings.Contains(string(old), from)
		require.NoError(n.t, os.WriteFile(path, []byte(strings.ReplaceAll(string(old), from, to)), 0o600))
	}
	require.True(n.t, edited, "%s has no %q", glob, from)
}

func (n *node) write(kernelName string, offset int64, data []byte) {
	f, err := os.OpenFile(n.root+"/dev/"+kernelName, os.O_WRONLY, 0)
	require.NoError(n.t, err)
	writeAt(n.t, f, offset, data)
	require.NoError(n.t, f.Close())
}

func (n *node) open(dev *blockDevice, exclusive bool) (openDevice, error) {
	n.mu.Lock()
	n.opened = append(n.opened, dev.name)
	onOpen := n.onOpen
	n.mu.Unlock()
	if onOpen != nil {
		if err := onOpen(dev.name, exclusive); err != nil {
			return nil, err
		}
	}
	f, err := os.Open(n.root + "/dev/" + dev.name)
	if dev.identity.serial == "FIXBAD000" {
		return failingReads{f}, err
	}
	return f, err
}

type failingReads struct{ *os.File }

func (failingReads) ReadAt([]byte, int64) (int, error) { return 0, errIO }

var errIO = &os.PathError{Op: "read", Path: "/dev/sdx", Err: errors.New("input/output error")}

// whenOpened sets what happens as one disk is opened.
func (n *node) whenOpened(serial string, do func(exclusive bool) error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.onOpen = func(name string, exclusive bool) error {
		if name != n.name(serial) {
			return nil
		}
		return do(exclusive)
	}
}

// takeOpened returns the devices opened since the last call.
func (n *node) takeOpened() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	opened := n.opened
	n.opened = nil
	return opened
}

// Run answers as wipefs did in the lab, for the devices that it is asked about.
func (n *node) Run(_ context.Context, c host.Command) ([]byte, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.commands = append(n.commands, c)
	found := []signature{}
	for _, s := range n.signatures {
		if slices.Contains(c.Args, "/dev/"+s.Device) {
			found = append(found, s)
		}
	}
	out, err := json.Marshal(struct {
		Signatures []signature `json:"signatures"`
	}{found})
	return out, errors.Join(err, n.wipefsErr)
}

func (n *node) Follow(context.Context, host.Command, func(string)) error {
	return errors.ErrUnsupported
}

func (n *node) inventory() Inventory {
	inv, err := n.Scan(n.t.Context())
	require.NoError(n.t, err)
	return inv
}

func (n *node) device(name string) Device { return mustFind(n.t, n.inventory(), name) }

func mustFind(t *testing.T, inv Inventory, name string) Device {
	_, dev, err := inv.Find(name)
	require.NoError(t, err)
	return *dev
}

func stateOf(d Device) string { return strings.TrimSpace(string(d.State) + " " + d.Reason) }

func listed(inv Inventory, kernelName string) bool {
	disk, _ := inv.FindByPath("/dev/" + kernelName)
	return disk != nil
}

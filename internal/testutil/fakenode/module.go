package fakenode

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/node/tuning"
)

const (
	parametersDir = "sys/module/zfs/parameters"
	memory        = 16 << 30
)

// module is the ZFS module's /sys and /proc, on a machine with 16 GiB.
type module struct {
	root           string
	arcMin, arcMax int64
}

// ReloadModule gives the module its defaults, as a reboot does.
func (h *Host) ReloadModule() {
	defer h.lock()()
	h.module = module{root: filepath.Join(h.stateDir, "machine"), arcMin: memory / 32, arcMax: memory / 2}
	require.NoError(h.t, os.RemoveAll(h.module.root))
	for name, value := range map[string]string{
		"zfs_arc_min": "0", "zfs_arc_max": "0", "l2arc_write_max": "33554432", "l2arc_noprefetch": "1",
		"zvol_threads": "0", "zfs_vdev_raidz_impl": "cycle [fastest] original scalar",
	} {
		require.NoError(h.t, h.module.put(parametersDir+"/"+name, value))
	}
	require.NoError(h.t, os.Chmod(filepath.Join(h.module.root, parametersDir, "zvol_threads"), 0o444))
	require.NoError(h.t, h.module.put("proc/sys/kernel/random/boot_id", filepath.Base(h.t.TempDir())))
	require.NoError(h.t, h.module.updateARC())
}

// Parameter returns what a parameter of the module reads.
func (h *Host) Parameter(name string) string {
	defer h.lock()()
	return h.module.get(name)
}

// ARC returns the limits in force, in MiB.
func (h *Host) ARC() [2]int64 {
	defer h.lock()()
	return [2]int64{h.module.arcMin >> 20, h.module.arcMax >> 20}
}

// tuner shows each write as the change "tune NAME=VALUE".
func (h *Host) tuner() *tuning.Tuner {
	return tuning.NewAt(h.module.root, h.stateDir, func(path, value string) error {
		return h.call("tune "+filepath.Base(path)+"="+value, true, func() error { return h.module.set(path, value) })
	})
}

func (m *module) put(path, content string) error {
	path = filepath.Join(m.root, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content+"\n"), 0o644)
}

func (m *module) get(name string) string {
	data, _ := os.ReadFile(filepath.Join(m.root, parametersDir, name))
	return strings.TrimSpace(string(data))
}

func (m *module) set(path, value string) error {
	name := filepath.Base(path)
	n, err := strconv.ParseUint(value, 10, 64)
	switch choices := strings.NewReplacer("[", "", "]", "").Replace(m.get(name)); {
	case name == "zfs_vdev_raidz_impl" && strings.Contains(choices, value):
		value = strings.Replace(choices, value, "["+value+"]", 1)
	case err != nil:
		return &fs.PathError{Op: "write", Path: path, Err: syscall.EINVAL}
	case name == "l2arc_noprefetch":
		value = fmt.Sprint(uint32(n))
	}
	if err := m.put(parametersDir+"/"+name, value); err != nil {
		return err
	}
	return m.updateARC()
}

// updateARC has the rules of arc_tuning_update.
func (m *module) updateARC() error {
	if n, _ := strconv.ParseInt(m.get("zfs_arc_min"), 10, 64); n >= 32<<20 && n <= m.arcMax {
		m.arcMin = n
	}
	if n, _ := strconv.ParseInt(m.get("zfs_arc_max"), 10, 64); n >= 64<<20 && n < memory && n > m.arcMin {
		m.arcMax = n
	}
	return m.put("proc/spl/kstat/zfs/arcstats", fmt.Sprintf("name type data\nc_min 4 %d\nc_max 4 %d\nmemory_all_bytes 4 %d", m.arcMin, m.arcMax, int64(memory)))
}

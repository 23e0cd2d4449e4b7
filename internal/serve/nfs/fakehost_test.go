package nfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

const mountsFile = "/proc/self/mountinfo"

// fakeHost is a directory that stands for a host's root, with an exportfs and a systemctl that work on it.
type fakeHost struct {
	t        require.TestingT
	root     string
	commands []string
	mounts   int
	// complaint makes exportfs fail after doing its work, as it does over any bad line.
	complaint string
	// broken names a program that fails and does nothing.
	broken string
	// outputs has what the programs that only read print.
	outputs map[string]string
	// activeUnit makes systemctl start do nothing.
	activeUnit bool
	// aroundCommand is called before and after each command.
	aroundCommand func()
}

func newFakeHost(t require.TestingT, root string) *fakeHost {
	h := &fakeHost{t: t, root: root, mounts: 1, aroundCommand: func() {}}
	h.unmountAll()
	h.write(threadsFile, "16\n")
	return h
}

// server starts a new process on the host.
func (h *fakeHost) server() *Server {
	s := newAt(h.root, h, filepath.Join(h.root, "state"))
	s.lookPath = func(program string) (string, error) { return program, nil }
	return s
}

func (h *fakeHost) write(name, text string) {
	name = filepath.Join(h.root, name)
	require.NoError(h.t, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(h.t, os.WriteFile(name, []byte(text), 0o644))
}

func (h *fakeHost) read(name string) string {
	data, err := os.ReadFile(filepath.Join(h.root, name))
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(h.t, err)
	}
	return string(data)
}

func (h *fakeHost) remove(name string) {
	require.NoError(h.t, os.RemoveAll(filepath.Join(h.root, name)))
}

func (h *fakeHost) mount(exports ...Export) {
	var lines strings.Builder
	for _, e := range exports {
		h.mounts++
		fmt.Fprintf(&lines, "%d 1 0:%[1]d / %s rw - zfs %s rw\n", h.mounts, escape(e.Path), escape(e.Dataset))
	}
	h.write(mountsFile, h.read(mountsFile)+lines.String())
}

// admitted lists etab as "path client access". It leaves out the rules for snapshots.
func (h *fakeHost) admitted() []string {
	var lines []string
	for _, rules := range parseTable(h.read(etabFile)) {
		for _, r := range rules {
			if !strings.HasSuffix(r.path, "/.zfs/snapshot") {
				lines = append(lines, r.path+" "+r.client+" "+r.options[0])
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// files tells each file by its content and the time at which it was written.
func (h *fakeHost) files() map[string]string {
	files := map[string]string{}
	require.NoError(h.t, fs.WalkDir(os.DirFS(h.root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		files[name] = info.ModTime().String() + h.read(name)
		return err
	}))
	return files
}

// copyTo returns the host as a crash at this moment would leave it.
func (h *fakeHost) copyTo(root string) *fakeHost {
	require.NoError(h.t, os.CopyFS(root, os.DirFS(h.root)))
	return &fakeHost{t: h.t, root: root, mounts: h.mounts, aroundCommand: func() {}}
}

func (h *fakeHost) Follow(context.Context, host.Command, func(string)) error {
	return errors.New("nothing is followed")
}

func (h *fakeHost) Run(_ context.Context, c host.Command) ([]byte, error) {
	h.aroundCommand()
	defer h.aroundCommand()
	h.commands = append(h.commands, c.String())
	switch {
	case c.Name == h.broken:
		return nil, &host.ExitError{Command: c, Code: 1, Stderr: "out of order"}
	case c.Name == "getent" && h.outputs[c.Name] == "":
		return nil, &host.ExitError{Command: c, Code: 2}
	case h.outputs[c.Name] != "":
		return []byte(h.outputs[c.Name]), nil
	case c.String() == "exportfs -f":
	case c.Name == "exportfs":
		h.exportfs(c.Args)
		if h.complaint != "" {
			return nil, &host.ExitError{Command: c, Code: 1, Stderr: h.complaint}
		}
	case c.Args[0] == "restart" || !h.activeUnit:
		h.reexport()
		h.write(threadsFile, "16\n")
	}
	return nil, nil
}

func (h *fakeHost) configured() table {
	others, err := filepath.Glob(filepath.Join(h.root, exportsDir, "*.exports"))
	require.NoError(h.t, err)
	text := h.read("/etc/exports")
	for _, name := range others {
		text += "\n" + h.read(strings.TrimPrefix(name, h.root))
	}
	return parseTable(text)
}

// reexport is exportfs -r.
func (h *fakeHost) reexport() { h.writeEtab(h.configured()) }

func (h *fakeHost) exportfs(args []string) {
	live, configured := parseTable(h.read(etabFile)), h.configured()
	for _, arg := range args[slices.Index(args, "--")+1:] {
		client, path, _ := strings.Cut(arg, ":/")
		client, path = strings.NewReplacer("[", "", "]", "").Replace(client), "/"+path
		named := func(r rule) bool { return r.client == client }
		live[path] = slices.DeleteFunc(live[path], named)
		if args[0] != "-u" {
			// A rule that is in no file would be exported with the default options.
			at := slices.IndexFunc(configured[path], named)
			if at < 0 {
				h.t.Errorf("exportfs was given %s, which is in no file", arg)
				continue
			}
			live[path] = append(live[path], configured[path][at])
		}
	}
	h.writeEtab(live)
}

func (h *fakeHost) writeEtab(live table) {
	var etab strings.Builder
	for _, path := range slices.Sorted(maps.Keys(live)) {
		for _, r := range live[path] {
			options := strings.Join(r.options, ",")
			if !r.has("sec=sys") {
				options += ",hide,secure,no_all_squash,anonuid=65534,anongid=65534,sec=sys"
				if !r.has("crossmnt") {
					options += ",nocrossmnt"
				}
			}
			fmt.Fprintf(&etab, "%s\t%s(%s)\n", escape(path), r.client, options)
		}
	}
	h.write(etabFile, etab.String())
}

func (h *fakeHost) unmountAll() { h.write(mountsFile, "1 0 8:1 / / rw - ext4 /dev/sda rw\n") }

//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// openShare admits the client's root user.
const openShare = "nfs: {clients: [{network: 192.0.2.0/24, rootSquash: false}]}"

// nfsFlush holds the second in which the last flush of the NFS server's cache takes effect.
const nfsFlush = "/proc/net/rpc/nfsd.export/flush"

// mount is an NFS or SMB mount on the client.
type mount struct {
	dir     string
	unmount func()
	// command mounts it, as after a reboot.
	command string
}

func tryMount(t testing.TB, source string) (mount, error) {
	return tryMountAs(t, source, "nfs", "retry=0")
}

func tryMountAs(t testing.TB, source, kind, options string) (mount, error) {
	dir := "/mnt/" + unique(kind)
	unmount := client.later(t, `if grep -q ' %[1]s ' /proc/mounts; then umount %[1]s || umount -fl %[1]s; fi; rmdir %[1]s`, dir)
	command := fmt.Sprintf("mkdir -p %[1]s; timeout 90 mount -t %[2]s -o %[3]s %[4]s %[1]s", dir, kind, quote(options), quote(source))
	_, err := client.try("%s", command)
	return mount{dir, unmount, command}, err
}

// mount mounts what the status says to.
func (d dataset) mount(t testing.TB) mount {
	t.Helper()
	sources := d.ready(t).Status.NFS
	require.NotEmpty(t, sources, "status.nfs of %s", d)
	m, err := tryMount(t, sources[0])
	require.NoError(t, err)
	return m
}

// file is the same file as dataset.file.
func (m mount) file() place { return m.fileAs(0) }

func (m mount) fileNamed(name string) place { return place{on: client, path: m.dir + "/" + name} }

func (m mount) fileAs(uid int) place { return place{on: client, path: m.dir + "/sample", uid: uid} }

var etabLine = regexp.MustCompile(`(?m)^(\S+)\s+([^(\s]+)\((.*)\)$`)

// nfsRules returns the options in force for each client of the dataset, from the server's own export table.
func (d dataset) nfsRules(t *testing.T) map[string][]string {
	t.Helper()
	rules := map[string][]string{}
	for _, m := range etabLine.FindAllStringSubmatch(server.sh(t, "cat /var/lib/nfs/etab"), -1) {
		if strings.ReplaceAll(m[1], `\040`, " ") == d.dir() {
			rules[m[2]] = strings.Split(m[3], ",")
		}
	}
	return rules
}

func (d dataset) awaitShared(t *testing.T) {
	t.Helper()
	server.await(t, "shared", `awk '$1 == "%s" { print "shared"; exit }' /var/lib/nfs/etab`, d.dir())
}

func (d dataset) fsid(t *testing.T) string {
	t.Helper()
	for _, options := range d.nfsRules(t) {
		for _, option := range options {
			if fsid, ok := strings.CutPrefix(option, "fsid="); ok {
				return fsid
			}
		}
	}
	require.FailNow(t, d.dir()+" is not exported with an fsid")
	return ""
}

// mountWith mounts the share with further options.
func (d dataset) mountWith(t *testing.T, options string) mount {
	t.Helper()
	m, err := tryMountAs(t, d.ready(t).Status.NFS[0], "nfs", "retry=0,"+options)
	require.NoError(t, err)
	return m
}

// holdLock takes an exclusive flock on a file, and keeps it until release is called or the test ends.
func (n node) holdLock(t *testing.T, file string) (release func()) {
	t.Helper()
	release = n.background(t, fmt.Sprintf("exec 3>>%s; flock 3; exec sleep 900", file))
	n.await(t, "held", "flock --nonblock %s true || echo held", file)
	return release
}

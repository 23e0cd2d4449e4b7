//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

// unsynced is a client that has written a sample, and keeps its descriptor open for a sync that comes later.
type unsynced struct {
	place
	dir string
}

func writeUnsynced(t *testing.T, p place) unsynced {
	t.Helper()
	dir := p.on.tempDir(t, "/run")
	p.on.background(t, fmt.Sprintf(`cd %[1]s; exec 2>outcome 3<>%[2]s
		head -c %[3]d /dev/urandom >sample
		mkfifo go
		dd if=sample bs=%[3]d seek=%[4]d oflag=direct conv=notrunc status=none >&3
		: >written
		read -r _ <go
		dd if=sample bs=4096 count=1 oflag=direct conv=notrunc,fsync status=none >&3
		echo synced >>outcome`, dir, quote(p.path), sampleSize, sampleIndex))
	p.on.await(t, "", "cd %s; cat outcome; test -e written", dir)
	return unsynced{p, dir}
}

// isKept has the client write on and sync, which must succeed, and then looks for the sample.
func (u unsynced) isKept(t *testing.T) bool {
	t.Helper()
	u.on.sh(t, "echo >%s/go", u.dir)
	u.on.await(t, "synced", "cat %s/outcome", u.dir)
	return u.on.sh(t, "cksum <%s/sample", u.dir) == u.read(t)
}

// A client outlives its server's memory, and connects again without telling its programs.
func TestPowerCutBetweenWriteAndSync(t *testing.T) {
	needPowerCut(t)
	p := sharedPool(t)
	const volume = "volume: {size: 32Mi, sparse: true}"
	protocols := map[string]func(properties string) place{
		"iSCSI": func(properties string) place {
			return p.readyDataset(t, "iscsi", properties+volume).readyExport(t, admitClient).login(t, "timeo.replacement_timeout", "600").place
		},
		"NVMe/TCP": func(properties string) place { return p.readyDataset(t, "nvme", properties+volume).connectNVMe(t) },
		"SMB": func(properties string) place {
			return alice.mount(t, p.readyDataset(t, "smb", properties+smbShare(t, "", alice))).file()
		},
	}
	places, want := map[string]place{"NFS": p.readyDataset(t, "nfs", openShare).mount(t).file()}, map[string]bool{"NFS": true}
	for name, open := range protocols {
		places[name], want[name] = open(""), true
		// These show that the cut has struck in time.
		places[name+", sync: standard"], want[name+", sync: standard"] = open("properties: {sync: standard}, "), false
	}
	for _, place := range places {
		place.write(t)
	}

	awaitIdle(t)
	server.later(t, "echo 5 >/sys/module/zfs/parameters/zfs_txg_timeout")
	server.sh(t, "echo 600 >/sys/module/zfs/parameters/zfs_txg_timeout; zpool sync")
	clients := map[string]unsynced{}
	for name, place := range places {
		clients[name] = writeUnsynced(t, place)
	}
	powerCut(t)
	awaitIdle(t)

	kept := map[string]bool{}
	for name, c := range clients {
		kept[name] = c.isKept(t)
	}
	assert.Equal(t, want, kept)
}

//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// unsynced is a client that has written a sample, and keeps its descriptor open for a sync that comes later.
type unsynced struct {
	Place
	dir string
}

func writeUnsynced(t *testing.T, p Place) unsynced {
	t.Helper()
	dir := p.On.TempDir(t, "/run")
	p.On.Background(t, fmt.Sprintf(`cd %[1]s; exec 2>outcome 3<>%[2]s
		head -c %[3]d /dev/urandom >sample
		mkfifo go
		dd if=sample bs=%[3]d seek=%[4]d oflag=direct conv=notrunc status=none >&3
		: >written
		read -r _ <go
		dd if=sample bs=4096 count=1 oflag=direct conv=notrunc,fsync status=none >&3
		echo synced >>outcome`, dir, Quote(p.Path), SampleSize, SampleIndex))
	p.On.Await(t, "", "cd %s; cat outcome; test -e written", dir)
	return unsynced{p, dir}
}

// isKept has the client write on and sync, which must succeed, and then looks for the sample.
func (u unsynced) isKept(t *testing.T) bool {
	t.Helper()
	u.On.Sh(t, "echo >%s/go", u.dir)
	u.On.Await(t, "synced", "cat %s/outcome", u.dir)
	return u.On.Sh(t, "cksum <%s/sample", u.dir) == u.Read(t)
}

// A client outlives its server's memory, and connects again without telling its programs.
func TestPowerCutBetweenWriteAndSync(t *testing.T) {
	NeedPowerCut(t)
	p := SharedPool(t)
	const volume = "volume: {size: 32Mi, sparse: true}"
	protocols := map[string]func(properties string) Place{
		"iSCSI": func(properties string) Place {
			return p.ReadyDataset(t, "iscsi", properties+volume).ReadyExport(t, AdmitClient).Login(t, "timeo.replacement_timeout", "600").Place
		},
		"NVMe/TCP": func(properties string) Place { return p.ReadyDataset(t, "nvme", properties+volume).ConnectNVMe(t) },
		"SMB": func(properties string) Place {
			return alice.mount(t, p.ReadyDataset(t, "smb", properties+smbShare(t, "", alice))).File()
		},
	}
	places, want := map[string]Place{"NFS": p.ReadyDataset(t, "nfs", OpenShare).Mount(t).File()}, map[string]bool{"NFS": true}
	for name, open := range protocols {
		places[name], want[name] = open(""), true
		// These show that the cut has struck in time.
		places[name+", sync: standard"], want[name+", sync: standard"] = open("properties: {sync: standard}, "), false
	}
	for _, place := range places {
		place.Write(t)
	}

	awaitIdle(t)
	Server.Later(t, "echo 5 >/sys/module/zfs/parameters/zfs_txg_timeout")
	Server.Sh(t, "echo 600 >/sys/module/zfs/parameters/zfs_txg_timeout; zpool sync")
	clients := map[string]unsynced{}
	for name, place := range places {
		clients[name] = writeUnsynced(t, place)
	}
	PowerCut(t)
	awaitIdle(t)

	kept := map[string]bool{}
	for name, c := range clients {
		kept[name] = c.isKept(t)
	}
	assert.Equal(t, want, kept)
}

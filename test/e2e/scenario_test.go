//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

// The sizes of real drives, as in the samples' headers.
const (
	fourTB   = 4000787030016
	twelveTB = 12000138625024
	ssdSize  = 512110190592
)

var petabyteDisks = vmlab.Series(vmlab.Disk{Serial: "PB", Model: "MG07ACA1", Size: twelveTB}, 90)

// petabyte is the objects of that sample.
type petabyte struct {
	pool
	share, volume dataset
	export        export
}

func newPetabyte() petabyte {
	p := petabyte{pool: poolNamed("nas02")}
	p.share, p.volume = p.datasetNamed("nas02-nfs"), p.datasetNamed("nas02-iscsi-test")
	p.export = p.volume.exportNamed("nas02-iscsi-test")
	return p
}

func (p petabyte) remove() error {
	return errors.Join(p.export.remove(), p.volume.remove(), p.share.remove(), p.destroy())
}

func TestScenarioPetabyte(t *testing.T) {
	server.fillShelf(t, petabyteDisks[:45]...)
	ssds, _ := server.fillShelf(t, vmlab.Series(vmlab.Disk{Serial: "BOOT", Model: "BOOTSSD", Size: ssdSize, SSD: true}, 2)...)
	server.fillShelf(t, petabyteDisks[45:]...)
	// Small filesystems, because the fingerprints read all that was ever written.
	server.sh(t, "mkfs.ext4 -q %s 64M; mkfs.ext4 -q %s 64M; udevadm settle", ssds[0].path, ssds[1].path)
	untouched := fingerprints(t, ssds...)
	p := newPetabyte()
	t.Cleanup(func() { assert.NoError(t, p.remove()) })

	started := time.Now()
	applySample(t, "petabyte")
	p.awaitCreated(t)
	t.Logf("Ready %s after kubectl apply", time.Since(started).Round(time.Second))
	assertLayout(t, p.pool, slices.Concat(slices.Repeat([]string{"data raidz2 12"}, 7), slices.Repeat([]string{"spare stripe 1"}, 6))...)
	assert.GreaterOrEqual(t, server.tebibytes(t, p.name, "available"), 675.0)
	assertProperties(t, "zfs", "nas02/nfs", map[string]string{
		"mountpoint": p.share.ready(t).Status.Mountpoint, "compression": "lz4", "recordsize": "1048576", "redundant_metadata": "most",
	})

	assert.Equal(t, p.share.mount(t).file().roundTrip(t), place{on: server, path: "/srv/nfs/sample"}.read(t))
	lun := p.export.login(t)
	lun.awaitSize(t, 16<<40)
	lun.roundTrip(t)
	assert.Equal(t, untouched, fingerprints(t, ssds...))
}

func TestScenarioHome(t *testing.T) {
	server.fillShelf(t, vmlab.Series(vmlab.Disk{Serial: "HOME", Model: "HDS4T", Size: fourTB}, 24)...)
	p := poolNamed("storage")
	files := p.datasetNamed("files")
	t.Cleanup(func() { assert.NoError(t, errors.Join(files.remove(), p.destroy())) })

	applySecret(t, "smb-users", "alice: "+alice.password)
	applySample(t, "home-71tib")
	p.awaitCreated(t)
	assertLayout(t, p, "data raidz2 18", "data raidz2 6")
	p.awaitWarning(t, "unequal widths")
	p.awaitWarning(t, "raidz2-0", "wider than")
	assert.GreaterOrEqual(t, server.tebibytes(t, p.name, "used", "available"), 71.0)

	m := files.mount(t)
	assert.Equal(t, files.file().write(t), m.file().read(t))
	_, err := m.file().tryWrite()
	assert.ErrorContains(t, err, "Read-only file system")
	assert.Equal(t, alice.mount(t, files).fileNamed("by-smb").roundTrip(t), m.fileNamed("by-smb").read(t))
}

func TestScenarioESXiNAS(t *testing.T) {
	d, _ := server.fillShelf(t, append(vmlab.Series(vmlab.Disk{Serial: "ESXI", Model: "ST4000VN", Size: fourTB}, 7),
		vmlab.Disk{Serial: "SSD000", Model: "SSD512", Size: ssdSize, SSD: true})...)
	applySecret(t, "esxi-chap", "username: esxi, password: correct-horse")
	applySecret(t, "smb-users", "alice: "+alice.password)
	p := poolNamed("vmtank")
	datastore, backups := p.datasetNamed("datastore"), p.datasetNamed("time-machine")
	export := datastore.exportNamed("datastore")
	t.Cleanup(func() {
		assert.NoError(t, errors.Join(export.remove(), datastore.remove(), backups.remove(), p.destroy()))
		znode(server).patch(t, `{"spec": {"arc": null, "moduleParameters": null}}`)
	})

	applySample(t, "esxi-nas")
	p.awaitCreated(t)
	assertLayout(t, p, "data raidz2 7", "log stripe 1", "cache stripe 1")
	assert.Equal(t, fmt.Sprint(12<<30, 190<<30), partitionSizes(t, d[7]))
	assert.GreaterOrEqual(t, server.tebibytes(t, p.name, "used", "available"), 16.6)
	znode(server).ready(t)
	server.await(t, "1073741824\n201001001\n201001001\n0",
		"cd /sys/module/zfs/parameters; cat zfs_arc_max l2arc_write_max l2arc_write_boost l2arc_noprefetch")

	backups.ready(t)
	assert.Equal(t, fmt.Sprint(1<<40), backups.property(t, "quota"))
	share := alice.mount(t, backups)
	share.file().roundTrip(t)
	assert.InEpsilon(t, 1<<40, client.number(t, "echo $(($(stat -f -c '%%b * %%S' %s)))", share.dir), 0.01, "Time Machine fills what it is told of")
	assert.Equal(t, "yes", server.sh(t, "testparm -s --section-name time-machine --parameter-name 'fruit:time machine' 2>/dev/null"))
	_, err := export.tryLogin(t)
	require.ErrorContains(t, err, loginRefused)
	lun := export.login(t, chap("esxi", "correct-horse")...)
	lun.awaitSize(t, 4<<40)
	assert.Equal(t, lun.roundTrip(t), datastore.blocks().read(t))
	assert.Equal(t, "always", datastore.property(t, "sync"))
}

func TestScenarioHPCBricks(t *testing.T) {
	nodes, sets := []node{server, client}, []string{"loc5", "loc6"}
	shelves := map[node][]disk{}
	for _, n := range nodes {
		shelves[n], _ = n.fillShelf(t, vmlab.Series(vmlab.Disk{Serial: "BRICK", Model: "MG07ACA1", Size: twelveTB}, 24)...)
		n.nameBays(t, shelves[n])
		n.label(t, "example.com/role", "brick")
	}
	applySecret(t, "brick-key", "passphrase: correct-horse-battery")
	for _, name := range sets {
		poolSetNamed(name).removeWithPoolsLater(t, name, nodes...)
	}

	applySample(t, "hpc-bricks")
	for i, name := range sets {
		set := poolSetNamed(name)
		for _, n := range nodes {
			set.poolOn(n).awaitCreated(t)
			obj := set.poolOn(n).settled(t)
			serials := mapped(shelves[n][12*i:12*i+12], func(d disk) string { return d.Serial })
			assert.Equal(t, map[string][]string{"data": serials[:11], "spares": serials[11:]}, serialsByGroup(obj))
			assert.Equal(t, []string{"data raidz2 11", "spare stripe 1"}, reportedLayout(obj))
			assert.Equal(t, "aes-256-gcm\navailable", n.sh(t, "zfs get -H -o value encryption,keystatus %s", name))
			assert.GreaterOrEqual(t, n.tebibytes(t, name, "used", "available"), 91.0)
			place{on: n, path: "/" + name + "/sample"}.roundTrip(t)
		}
		set.await(t, "Ready on both nodes", func(s *v1alpha1.ZPoolSet) bool { return holds(s, v1alpha1.Ready) && s.Status.Ready == 2 })
	}
}

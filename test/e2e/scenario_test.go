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
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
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
	Pool
	share, volume Dataset
	export        Export
}

func newPetabyte() petabyte {
	p := petabyte{Pool: PoolNamed("nas02")}
	p.share, p.volume = p.DatasetNamed("nas02-nfs"), p.DatasetNamed("nas02-iscsi-test")
	p.export = p.volume.ExportNamed("nas02-iscsi-test")
	return p
}

func (p petabyte) remove() error {
	return errors.Join(p.export.Remove(), p.volume.Remove(), p.share.Remove(), p.Destroy())
}

func TestScenarioPetabyte(t *testing.T) {
	Server.FillShelf(t, petabyteDisks[:45]...)
	ssds, _ := Server.FillShelf(t, vmlab.Series(vmlab.Disk{Serial: "BOOT", Model: "BOOTSSD", Size: ssdSize, SSD: true}, 2)...)
	Server.FillShelf(t, petabyteDisks[45:]...)
	// Small filesystems, because the fingerprints read all that was ever written.
	Server.Sh(t, "mkfs.ext4 -q %s 64M; mkfs.ext4 -q %s 64M; udevadm settle", ssds[0].Path, ssds[1].Path)
	untouched := Fingerprints(t, ssds...)
	p := newPetabyte()
	t.Cleanup(func() { assert.NoError(t, p.remove()) })

	started := time.Now()
	ApplySample(t, "petabyte")
	p.AwaitCreated(t)
	t.Logf("Ready %s after kubectl apply", time.Since(started).Round(time.Second))
	assertLayout(t, p.Pool, slices.Concat(slices.Repeat([]string{"data raidz2 12"}, 7), slices.Repeat([]string{"spare stripe 1"}, 6))...)
	assert.GreaterOrEqual(t, Server.Tebibytes(t, p.Name, "available"), 675.0)
	AssertProperties(t, "zfs", "nas02/nfs", map[string]string{
		"mountpoint": p.share.Ready(t).Status.Mountpoint, "compression": "lz4", "recordsize": "1048576", "redundant_metadata": "most",
	})

	assert.Equal(t, p.share.Mount(t).File().RoundTrip(t), Place{On: Server, Path: "/srv/nfs/sample"}.Read(t))
	lun := p.export.Login(t)
	lun.AwaitSize(t, 16<<40)
	lun.RoundTrip(t)
	assert.Equal(t, untouched, Fingerprints(t, ssds...))
}

func TestScenarioHome(t *testing.T) {
	Server.FillShelf(t, vmlab.Series(vmlab.Disk{Serial: "HOME", Model: "HDS4T", Size: fourTB}, 24)...)
	p := PoolNamed("storage")
	files := p.DatasetNamed("files")
	t.Cleanup(func() { assert.NoError(t, errors.Join(files.Remove(), p.Destroy())) })

	ApplySecret(t, "smb-users", "alice: "+alice.password)
	ApplySample(t, "home-71tib")
	p.AwaitCreated(t)
	assertLayout(t, p, "data raidz2 18", "data raidz2 6")
	p.AwaitWarning(t, "unequal widths")
	p.AwaitWarning(t, "raidz2-0", "wider than")
	assert.GreaterOrEqual(t, Server.Tebibytes(t, p.Name, "used", "available"), 71.0)

	m := files.Mount(t)
	assert.Equal(t, files.File().Write(t), m.File().Read(t))
	_, err := m.File().TryWrite()
	assert.ErrorContains(t, err, "Read-only file system")
	assert.Equal(t, alice.mount(t, files).FileNamed("by-smb").RoundTrip(t), m.FileNamed("by-smb").Read(t))
}

func TestScenarioESXiNAS(t *testing.T) {
	d, _ := Server.FillShelf(t, append(vmlab.Series(vmlab.Disk{Serial: "ESXI", Model: "ST4000VN", Size: fourTB}, 7),
		vmlab.Disk{Serial: "SSD000", Model: "SSD512", Size: ssdSize, SSD: true})...)
	ApplySecret(t, "esxi-chap", "username: esxi, password: correct-horse")
	ApplySecret(t, "smb-users", "alice: "+alice.password)
	p := PoolNamed("vmtank")
	datastore, backups := p.DatasetNamed("datastore"), p.DatasetNamed("time-machine")
	export := datastore.ExportNamed("datastore")
	t.Cleanup(func() {
		assert.NoError(t, errors.Join(export.Remove(), datastore.Remove(), backups.Remove(), p.Destroy()))
		ZNode(Server).Patch(t, `{"spec": {"arc": null, "moduleParameters": null}}`)
	})

	ApplySample(t, "esxi-nas")
	p.AwaitCreated(t)
	assertLayout(t, p, "data raidz2 7", "log stripe 1", "cache stripe 1")
	assert.Equal(t, fmt.Sprint(12<<30, 190<<30), partitionSizes(t, d[7]))
	assert.GreaterOrEqual(t, Server.Tebibytes(t, p.Name, "used", "available"), 16.6)
	ZNode(Server).Ready(t)
	Server.Await(t, "1073741824\n201001001\n201001001\n0",
		"cd /sys/module/zfs/parameters; cat zfs_arc_max l2arc_write_max l2arc_write_boost l2arc_noprefetch")

	backups.Ready(t)
	assert.Equal(t, fmt.Sprint(1<<40), backups.Property(t, "quota"))
	share := alice.mount(t, backups)
	share.File().RoundTrip(t)
	assert.InEpsilon(t, 1<<40, Client.Number(t, "echo $(($(stat -f -c '%%b * %%S' %s)))", share.Dir), 0.01, "Time Machine fills what it is told of")
	assert.Equal(t, "yes", Server.Sh(t, "testparm -s --section-name time-machine --parameter-name 'fruit:time machine' 2>/dev/null"))
	_, err := export.TryLogin(t)
	require.ErrorContains(t, err, LoginRefused)
	lun := export.Login(t, CHAP("esxi", "correct-horse")...)
	lun.AwaitSize(t, 4<<40)
	assert.Equal(t, lun.RoundTrip(t), datastore.Blocks().Read(t))
	assert.Equal(t, "always", datastore.Property(t, "sync"))
}

func TestScenarioHPCBricks(t *testing.T) {
	nodes, sets := []Node{Server, Client}, []string{"loc5", "loc6"}
	shelves := map[Node][]Disk{}
	for _, n := range nodes {
		shelves[n], _ = n.FillShelf(t, vmlab.Series(vmlab.Disk{Serial: "BRICK", Model: "MG07ACA1", Size: twelveTB}, 24)...)
		n.NameBays(t, shelves[n])
		n.Label(t, "example.com/role", "brick")
	}
	ApplySecret(t, "brick-key", "passphrase: correct-horse-battery")
	for _, name := range sets {
		poolSetNamed(name).removeWithPoolsLater(t, name, nodes...)
	}

	ApplySample(t, "hpc-bricks")
	for i, name := range sets {
		set := poolSetNamed(name)
		for _, n := range nodes {
			set.poolOn(n).AwaitCreated(t)
			obj := set.poolOn(n).Settled(t)
			serials := Mapped(shelves[n][12*i:12*i+12], func(d Disk) string { return d.Serial })
			assert.Equal(t, map[string][]string{"data": serials[:11], "spares": serials[11:]}, SerialsByGroup(obj))
			assert.Equal(t, []string{"data raidz2 11", "spare stripe 1"}, reportedLayout(obj))
			assert.Equal(t, "aes-256-gcm\navailable", n.Sh(t, "zfs get -H -o value encryption,keystatus %s", name))
			assert.GreaterOrEqual(t, n.Tebibytes(t, name, "used", "available"), 91.0)
			Place{On: n, Path: "/" + name + "/sample"}.RoundTrip(t)
		}
		set.Await(t, "Ready on both nodes", func(s *v1alpha1.ZPoolSet) bool { return Holds(s, v1alpha1.Ready) && s.Status.Ready == 2 })
	}
}

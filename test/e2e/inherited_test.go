//go:build e2e

package e2e

import (
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestInheritedPropertiesDoNotReachClaims(t *testing.T) {
	t.Parallel()
	NeedCSI(t)
	p := SharedPool(t)
	_, shared := p.ParentByHand(t, "-o sharenfs=ro=@"+Client.VM().IP()+" -o sync=disabled")
	_, frozen := p.ParentByHand(t, "-o readonly=on -o volmode=none -o sync=standard")
	classes := Create(t, p.Class(v1alpha1.NFS).With(shared+"/deep"), p.Class(v1alpha1.NFS).With(frozen+"/deep"), p.Class(v1alpha1.ISCSI).With(frozen))
	user := StartPod(t, Client, CreateClaims(t, Mapped(classes, Class.Claim)...)...)
	assert.Equal(t, user.Write(t), user.Read(t))

	overNFS := user.Claims[0].Dataset(t)
	AssertProperties(t, "zfs", overNFS.ZFSName(), map[string]string{"sharenfs": "off", "sync": "standard"})
	AssertProperties(t, "zfs", path.Dir(overNFS.ZFSName()), map[string]string{"sharenfs": "off"})
	assert.Equal(t, "always", user.Claims[2].Dataset(t).Property(t, "sync"))
}

func TestInheritedShareSMBIsTurnedOff(t *testing.T) {
	t.Parallel()
	// ZFS does not try to share the parent itself, which would need a running Samba.
	parent, _ := SharedPool(t).ParentByHand(t, "-o sharesmb=on -o canmount=off")
	d := parent.Pool.DatasetAt(t, "files", parent.Path+"/deep/files")
	d.Apply(t, "")
	d.Ready(t)
	for _, made := range []string{d.ZFSName(), path.Dir(d.ZFSName())} {
		AssertProperties(t, "zfs", made, map[string]string{"sharesmb": "off"})
	}
	assert.Equal(t, "on", parent.Property(t, "sharesmb"))
}

func TestInheritedSyncLeavesAnExportWritingThrough(t *testing.T) {
	t.Parallel()
	parent, _ := SharedPool(t).ParentByHand(t, "-o sync=standard")
	lun := parent.Child(t, "lun")
	lun.Apply(t, SmallVolume)
	lun.ReadyExport(t, AdmitClient)
	assert.Equal(t, "always", lun.Property(t, "sync"))
}

func TestInheritedSyncIsNotDisabledForAShare(t *testing.T) {
	t.Parallel()
	parent, _ := SharedPool(t).ParentByHand(t, "-o sync=disabled")
	share := parent.Child(t, "share")
	share.Apply(t, OpenShare)
	share.Ready(t)
	assert.Equal(t, "standard", share.Property(t, "sync"))
}

func TestInheritedPropertyThatIsInTheWayIsNamed(t *testing.T) {
	t.Parallel()
	p := SharedPool(t)
	parent, _ := p.ParentByHand(t, "-o volmode=none")
	share, lun, late := parent.Child(t, "share"), parent.Child(t, "lun"), parent.Child(t, "late")
	share.Apply(t, OpenShare)
	lun.Apply(t, SmallVolume)
	export := lun.NewExport(t)
	export.Apply(t, "%s", AdmitClient)
	export.NotReady(t, v1alpha1.ReasonDatasetNotReady, "volmode=none", "inherited from "+parent.ZFSName())

	share.Ready(t)
	Server.Sh(t, "zfs set readonly=on %s", parent.ZFSName())
	share.StalledButReady(t, v1alpha1.ReasonInvalidProperty, "readonly=on", "inherited from "+parent.ZFSName())
	late.Apply(t, "")
	late.Refused(t, v1alpha1.ReasonBadMountpoint, parent.ZFSName(), "readonly=on")
}

func TestInheritedAndReceivedValuesCountAsTheyAre(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	p := SharedPool(t)
	origin, received := p.NewDataset(t, "origin"), p.NewDataset(t, "received")
	Server.Sh(t, "zfs create -o quota=64M %[1]s; zfs snapshot %[1]s@s; zfs send -p %[1]s@s | zfs receive %[2]s", origin.ZFSName(), received.ZFSName())
	received.Apply(t, "adopt: true, %s", OpenShare)
	w := received.Mount(t).File().StartWriter(t)

	received.Apply(t, "adopt: true, properties: {quota: none, mountpoint: %s}, %s", received.Dir(), OpenShare)
	received.Ready(t)
	assert.Equal(t, "0", received.Property(t, "quota"))
	assert.Empty(t, p.History(t, "mountpoint="+received.Dir()))
	w.Finish(t)
}

func TestTemporaryValueThatIsInTheWayIsNamed(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	d := SharedPool(t).NewDataset(t, "temporary")
	require.Equal(t, "temporary", Server.Sh(t, "zfs create -u %[1]s; zfs mount -o ro %[1]s; zfs get -H -o source readonly %[1]s", d.ZFSName()))
	d.Apply(t, "adopt: true, %s", OpenShare)
	d.StalledButReady(t, v1alpha1.ReasonInvalidProperty, "readonly=on (temporary)")

	d.Apply(t, `adopt: true, properties: {readonly: "off"}, %s`, OpenShare)
	d.Mount(t).File().RoundTrip(t)
}

func TestInheritedAltRootShiftsNoMountpoint(t *testing.T) {
	t.Parallel()
	d := NewDisks(t, 1)[0]
	root := Server.TempDir(t, "/mnt")
	p := NewPool(t, "altroot")
	Server.Sh(t, "zpool create -R %s %s %s", root, p.Name, d.Path)
	top := root + "/" + p.Name
	p.Apply(t, `import: {guid: "%s"}, rootProperties: {mountpoint: %s}`, p.GUID(t), top)
	p.Ready(t)
	assert.Equal(t, top, Server.Sh(t, "zfs get -H -o value mountpoint %s", p.Name))

	inside := p.ReadyDataset(t, "inside", "properties: {mountpoint: "+root+"/elsewhere}")
	assert.Equal(t, root+"/elsewhere", inside.Get(t).Status.Mountpoint)
	outside := p.NewDataset(t, "outside")
	outside.Apply(t, "properties: {mountpoint: /srv/%s}", outside.Name)
	outside.Refused(t, v1alpha1.ReasonBadMountpoint, "altroot="+root)
}

func TestInheritedMarkLetsNoPolicyTakeADataset(t *testing.T) {
	t.Parallel()
	p := SharedPool(t)
	ours, lost := p.ReadyDataset(t, "ours", ""), p.ReadyDataset(t, "lost", "")
	Server.Sh(t, "zfs inherit zfs-operator.io:object %s", lost.ZFSName())
	lost.Refused(t, v1alpha1.ReasonNotOwned)
	policy := newPolicy(t)
	Kubectl(t, "label", ours.String(), lost.String(), "e2e.test/policy="+policy.Name)
	policy.Apply(t, "datasets: {matchLabels: {e2e.test/policy: %s}}, keep: {hourly: 1}", policy.Name)
	Server.Await(t, "1", "zfs list -H -t snapshot %s | wc -l", ours.ZFSName())
	assert.Empty(t, lost.Snapshots(t))
}

func TestInheritedMarkLetsNoReplicationSendADataset(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	p := SharedPool(t)
	ours, lost := p.ReadyDataset(t, "ours", ""), p.ReadyDataset(t, "lost", "")
	Server.Sh(t, "zfs inherit zfs-operator.io:object %s", lost.ZFSName())
	lost.Refused(t, v1alpha1.ReasonNotOwned)
	r := ReadyBackupPool(t).NewReplication(t, ours, lost)
	r.Apply(t, "%s", r.Target())
	r.AwaitSync(t, ours, time.Time{})
	r.AwaitTrouble(t, lost, v1alpha1.ReasonDatasetNotReady, "not ours")
	assert.NotContains(t, Client.Sh(t, "zfs list -Hr -o name %s", path.Dir(r.CopyOf(lost))), lost.Name)
	assert.Empty(t, Server.SnapshotsOf(t, lost.ZFSName()))
}

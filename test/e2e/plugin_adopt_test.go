//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestPluginAdopt(t *testing.T) {
	t.Parallel()
	for _, state := range []string{"imported", "exported"} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			d := NewDisks(t, 2)
			p := NewPool(t, "adopt")
			adopted := func(suffix, path string) Dataset {
				ds := p.DatasetNamed(p.Name + "-" + suffix)
				ds.Path = path
				ds.RemoveLater(t)
				return ds
			}
			media, photos := adopted("media", "Media"), adopted("media-photos", "Media/photos")
			thick, thin := adopted("thick", "thick"), adopted("thin", "thin")
			Server.Sh(t, `zpool create -o comment=mine -O compression=gzip -O atime=off %[1]s mirror %[2]s %[3]s
				zfs create -o quota=100M -o org.example:note=on -o org.example:year=007 -o sharenfs=ro=192.0.2.0/24 %[4]s
				zfs create -o recordsize=16K -o xattr=sa -o acltype=posixacl %[5]s
				zfs create -V 20496K -b 16K %[6]s
				zfs create -s -V 1G -b 64K -o sync=always %[7]s
				udevadm settle`, p.Name, d[0].Path, d[1].Path, media.ZFSName(), photos.ZFSName(), thick.ZFSName(), thin.ZFSName())
			fileSum, blockSum := photos.File().Write(t), thick.Blocks().Write(t)
			Server.Sh(t, "zfs snapshot %s@before", photos.ZFSName())
			contents := func() string {
				return Server.Sh(t, `zfs list -Hpr -t all -o name,guid,volsize,refreservation,mountpoint %[1]s
					zpool get -H -o property,value all %[1]s | grep -E '^(feature@|comment|auto|ashift|failmode)'
					zfs get -Hpr -s local,received -o name,property,value all %[1]s | grep -v zfs-operator.io:`, p.Name)
			}
			before := contents()
			if state == "exported" {
				Server.Sh(t, "%s", UntilIdle("zpool export "+p.Name))
			}

			manifests := Plugin(t, "adopt", string(Server), p.Name)
			RequireWords(t, manifests, "type: mirror", "compression: gzip", "comment: mine", "recordsize:", "size: 20496Ki", "sparse: true", "# sharenfs=")
			assert.Equal(t, state == "imported", p.Imported(t), "adopt leaves the pool as it found it")
			require.NoError(t, TryApply(manifests))

			status := p.Settled(t).Status
			assert.Equal(t, "data", status.Vdevs[0].Group)
			assert.Nil(t, status.Plan)
			for _, ds := range []Dataset{media, photos, thick, thin} {
				assert.Equal(t, ds.ZFSName(), ds.Ready(t).Status.ZFSName)
			}
			assert.Equal(t, before, contents())
			assert.Equal(t, fileSum, photos.File().Read(t))
			assert.Equal(t, blockSum, thick.Blocks().Read(t))
			assert.NotContains(t, Plugin(t, "list", p.Name, "--all"), "not managed")
		})
	}
}

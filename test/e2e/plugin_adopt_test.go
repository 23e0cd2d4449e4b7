//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPluginAdopt(t *testing.T) {
	t.Parallel()
	for _, state := range []string{"imported", "exported"} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			d := newDisks(t, 2)
			p := newPool(t, "adopt")
			adopted := func(suffix, path string) dataset {
				ds := p.datasetNamed(p.name + "-" + suffix)
				ds.path = path
				ds.removeLater(t)
				return ds
			}
			media, photos := adopted("media", "Media"), adopted("media-photos", "Media/photos")
			thick, thin := adopted("thick", "thick"), adopted("thin", "thin")
			server.sh(t, `zpool create -o comment=mine -O compression=gzip -O atime=off %[1]s mirror %[2]s %[3]s
				zfs create -o quota=100M -o org.example:note=on -o org.example:year=007 -o sharenfs=ro=192.0.2.0/24 %[4]s
				zfs create -o recordsize=16K -o xattr=sa -o acltype=posixacl %[5]s
				zfs create -V 20496K -b 16K %[6]s
				zfs create -s -V 1G -b 64K -o sync=always %[7]s
				udevadm settle`, p.name, d[0].path, d[1].path, media.zfsName(), photos.zfsName(), thick.zfsName(), thin.zfsName())
			fileSum, blockSum := photos.file().write(t), thick.blocks().write(t)
			server.sh(t, "zfs snapshot %s@before", photos.zfsName())
			contents := func() string {
				return server.sh(t, `zfs list -Hpr -t all -o name,guid,volsize,refreservation,mountpoint %[1]s
					zpool get -H -o property,value all %[1]s | grep -E '^(feature@|comment|auto|ashift|failmode)'
					zfs get -Hpr -s local,received -o name,property,value all %[1]s | grep -v zfs-operator.io:`, p.name)
			}
			before := contents()
			if state == "exported" {
				server.sh(t, "%s", untilIdle("zpool export "+p.name))
			}

			manifests := plugin(t, "adopt", string(server), p.name)
			requireWords(t, manifests, "type: mirror", "compression: gzip", "comment: mine", "recordsize:", "size: 20496Ki", "sparse: true", "# sharenfs=")
			assert.Equal(t, state == "imported", p.imported(t), "adopt leaves the pool as it found it")
			require.NoError(t, tryApply(manifests))

			status := p.settled(t).Status
			assert.Equal(t, "data", status.Vdevs[0].Group)
			assert.Nil(t, status.Plan)
			for _, ds := range []dataset{media, photos, thick, thin} {
				assert.Equal(t, ds.zfsName(), ds.ready(t).Status.ZFSName)
			}
			assert.Equal(t, before, contents())
			assert.Equal(t, fileSum, photos.file().read(t))
			assert.Equal(t, blockSum, thick.blocks().read(t))
			assert.NotContains(t, plugin(t, "list", p.name, "--all"), "not managed")
		})
	}
}

package attachments

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

type modes = []corev1.PersistentVolumeAccessMode

var (
	rwo = modes{corev1.ReadWriteOnce}
	rwx = modes{corev1.ReadWriteMany}
	rox = modes{corev1.ReadOnlyMany}
)

func TestGrantTo(t *testing.T) {
	const local, nfs, iscsi, nvme = v1alpha1.Local, v1alpha1.NFS, v1alpha1.ISCSI, v1alpha1.NVMeTCP
	for name, c := range map[string]struct {
		claim, export, asked v1alpha1.Protocol
		zvol, raw            bool
		modes                modes
		node                 string
		want                 attach.Grant
		refused              string
	}{
		"local at home":          {claim: local, modes: rwo, node: "home", want: attach.Grant{Via: local}},
		"local elsewhere":        {claim: local, modes: rwo, node: "away", refused: "local volume on node home"},
		"NFS at home":            {claim: nfs, modes: rwx, node: "home", want: attach.Grant{Via: nfs, MultiNode: true}},
		"one NFS writer at home": {claim: nfs, modes: rwo, node: "home", want: attach.Grant{Via: local}},
		"NFS for readers":        {claim: nfs, modes: rox, node: "away", want: attach.Grant{Via: nfs, MultiNode: true, ReadOnly: true}},
		"zvol at home":           {claim: iscsi, export: iscsi, zvol: true, modes: rwo, node: "home", want: attach.Grant{Via: local}},
		"shared zvol at home":    {claim: nvme, export: nvme, zvol: true, raw: true, modes: rwx, node: "home", want: attach.Grant{Via: nvme, MultiNode: true, Block: true}},
		"ext4 for many writers":  {export: iscsi, zvol: true, modes: rwx, node: "away", want: attach.Grant{Via: iscsi}},
		"a writer and readers":   {claim: iscsi, export: iscsi, zvol: true, modes: append(rwo, rox...), node: "away", want: attach.Grant{Via: iscsi}},
		"static filesystem":      {modes: rwo, node: "away", want: attach.Grant{Via: nfs}},
		"static, local only":     {asked: "Local", modes: rwo, node: "away", refused: "run the pod there"},
		"static zvol at home":    {zvol: true, modes: rwo, node: "home", want: attach.Grant{Via: local}},
		"exported at home":       {export: nvme, zvol: true, modes: rwo, node: "home", want: attach.Grant{Via: nvme}},
		"exported, local only":   {export: iscsi, asked: local, zvol: true, modes: rwo, node: "home", refused: "cannot be used directly"},
		"not exported":           {zvol: true, modes: rwo, node: "away", refused: "no ZVolExport"},
		"misspelt protocol":      {asked: "locl", modes: rwo, node: "away", refused: "served by nfs"},
	} {
		t.Run(name, func(t *testing.T) {
			v := volume{
				spec: &corev1.PersistentVolumeSpec{AccessModes: c.modes}, raw: c.raw,
				dataset: &v1alpha1.Dataset{}, pool: &v1alpha1.ZPool{Spec: v1alpha1.ZPoolSpec{NodeName: "home"}},
			}
			v.spec.CSI = &corev1.CSIPersistentVolumeSource{VolumeAttributes: map[string]string{"protocol": string(c.asked)}}
			if c.claim != "" {
				v.dataset.Spec.Claim = &v1alpha1.Claim{Protocol: c.claim}
			}
			if c.zvol {
				v.dataset.Spec.Volume = &v1alpha1.Volume{}
			}
			if c.export != "" {
				v.export = &v1alpha1.ZVolExport{Spec: v1alpha1.ZVolExportSpec{Protocol: string(c.export)}}
			}
			got, err := v.grantTo(c.node)
			if c.refused != "" {
				require.ErrorContains(t, err, c.refused)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, got)
		})
	}
}

package charts_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

func csiNodePod(t *testing.T, flags string) corev1.PodTemplateSpec {
	return typed[appsv1.DaemonSet](t, parse(t, newShell(t).run(render+flags)), "DaemonSet/zfs-operator-csi-node").Spec.Template
}

func TestCSIDriver(t *testing.T) {
	spec := typed[storagev1.CSIDriver](t, parse(t, newShell(t).run(render)), "CSIDriver/"+attach.Driver).Spec
	assert.Equal(t, new(true), spec.AttachRequired)
	assert.Equal(t, new(storagev1.FileFSGroupPolicy), spec.FSGroupPolicy)
	assert.Equal(t, new(true), spec.StorageCapacity)
}

func TestSidecarsShareTheManagersSocket(t *testing.T) {
	_, manager := pods(t, "")
	var names []string
	for _, c := range manager.Spec.Containers {
		names = append(names, c.Name)
		assert.Equal(t, []corev1.VolumeMount{{Name: "csi", MountPath: "/csi"}}, c.VolumeMounts, c.Name)
		if c.Name == "manager" {
			assert.Contains(t, c.Args, "--csi-endpoint=/csi/csi.sock")
		} else {
			assert.Subset(t, c.Args, []string{"--csi-address=/csi/csi.sock", "--leader-election"}, c.Name)
		}
	}
	assert.Equal(t, []string{"manager", "provisioner", "resizer", "snapshotter"}, names)
}

func TestDefaultSidecarsAreThoseOfTheLab(t *testing.T) {
	pins, err := os.ReadFile(testenv.Path(t, "hack", "sidecars", "go.mod"))
	require.NoError(t, err)
	_, manager := pods(t, "")
	for _, c := range manager.Spec.Containers[1:] {
		tag, upstream := strings.CutPrefix(c.Image, "registry.k8s.io/sig-storage/csi-"+c.Name+":")
		assert.True(t, upstream, c.Image)
		major, _, _ := strings.Cut(tag, ".")
		assert.Contains(t, string(pins), "/external-"+c.Name+"/"+major+" "+tag+" ")
	}
}

func TestCSINodeDefaults(t *testing.T) {
	pod := csiNodePod(t, "").Spec
	assert.True(t, pod.HostPID && pod.HostNetwork)
	assert.Equal(t, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, pod.Tolerations)
	assert.Empty(t, pod.Containers[0].VolumeMounts, "a private copy of the kubelet's mounts keeps volumes busy")
	assert.Equal(t, []string{
		"csi-node", "--node-name=$(NODE_NAME)",
		"--endpoint=/var/lib/kubelet/plugins/csi.zfs-operator.io/csi.sock", "--health-address=127.0.0.1:9732",
	}, pod.Containers[0].Args)
}

func TestValuesReachTheCSIPods(t *testing.T) {
	const values, plugin = "--values charts/testdata/values.yaml", "/var/lib/k0s/kubelet/plugins/csi.zfs-operator.io"
	pod := csiNodePod(t, values)
	ours, registrar := pod.Spec.Containers[0], pod.Spec.Containers[1]
	assert.Subset(t, ours.Args, []string{"--endpoint=" + plugin + "/csi.sock", "--health-address=127.0.0.1:9998"})
	assert.Equal(t, 9998, ours.LivenessProbe.HTTPGet.Port.IntValue())
	assert.Contains(t, registrar.Args, "--kubelet-registration-path="+plugin+"/csi.sock")
	assert.Equal(t, plugin, pod.Spec.Volumes[0].HostPath.Path)
	assert.Equal(t, "/var/lib/k0s/kubelet/plugins_registry", pod.Spec.Volumes[1].HostPath.Path)
	assert.Equal(t, "work", pod.Spec.NodeSelector["role"])

	_, manager := pods(t, values)
	for _, c := range append(manager.Spec.Containers[1:], registrar) {
		assert.Equal(t, "registry.example.com/"+c.Name+":7", c.Image)
		assert.Equal(t, "2Gi", c.Resources.Limits.Memory().String(), c.Name)
	}
}

func TestCSINodeMayOnlySayThatItHasFormatted(t *testing.T) {
	s, env := newCluster(t)
	s.run("helm install zfs-operator " + chart + " --namespace storage --create-namespace")
	s.run(applyQuickstart)
	s.run(`kubectl patch dataset vmstore --type=merge -p '{"metadata": {"annotations": {"a": "1"}, "finalizers": ["example.com/keep"]}}'`)
	node, err := client.New(env.As("system:serviceaccount:storage:zfs-operator-csi-node"), client.Options{Scheme: env.Scheme})
	require.NoError(t, err)
	patch := func(name, body string, opts ...client.PatchOption) error {
		dataset := &v1alpha1.Dataset{ObjectMeta: metav1.ObjectMeta{Name: name}}
		return node.Patch(t.Context(), dataset, client.RawPatch(types.MergePatchType, []byte(body)), opts...)
	}
	const refusal, formatted = "may change only the annotation", `"` + v1alpha1.FormattedAnnotation + `"`

	// The server takes up a new policy in the background.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.ErrorContains(c, patch("vmstore", `{"spec": {"deletionPolicy": "Delete"}}`, client.DryRunAll), refusal)
	}, 2*time.Minute, 200*time.Millisecond)

	for _, name := range []string{"vmstore", "media"} {
		s.run("kubectl annotate dataset " + name + " kubectl.kubernetes.io/last-applied-configuration-")
		for _, value := range []string{`"17"`, `"18"`, "null"} {
			assert.NoError(t, patch(name, `{"metadata": {"annotations": {`+formatted+`: `+value+`}}}`), "%s of %s", value, name)
		}
	}
	for _, body := range []string{
		`{"metadata": {"annotations": {` + formatted + `: "17"}}, "spec": {"volume": {"size": "1Ti"}}}`,
		`{"metadata": {"annotations": {` + formatted + `: "17", "zfs-operator.io/paused": "true"}}}`,
		`{"metadata": {"annotations": {"a": "2"}}}`,
		`{"metadata": {"annotations": null}}`,
		`{"metadata": {"labels": {"zfs-operator.io/node": "other"}}}`,
		`{"metadata": {"finalizers": null}}`,
		`{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "1"}]}}`,
	} {
		assert.ErrorContains(t, patch("vmstore", body), refusal, body)
	}
}

func TestSampleClasses(t *testing.T) {
	s, _ := newCluster(t)
	s.run("kubectl apply -f config/samples/storageclasses.yaml")
	assert.ElementsMatch(t, []string{"local", "nfs", "iscsi", "nvme-tcp"},
		s.lines(`kubectl get storageclasses -o jsonpath='{.items[?(@.provisioner=="`+attach.Driver+`")].parameters.protocol}'`))
}

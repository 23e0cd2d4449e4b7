//go:build e2e

package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	crclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	csiattach "github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

const (
	driver = "csi.zfs-operator.io"
	// tenant is the namespace of the tests' claims and pods.
	tenant    = "default"
	claimSize = "64Mi"
)

var (
	networkProtocols = []v1alpha1.Protocol{v1alpha1.NFS, v1alpha1.ISCSI, v1alpha1.NVMeTCP}
	allProtocols     = append([]v1alpha1.Protocol{v1alpha1.Local}, networkProtocols...)
)

// manifester is an object of Kubernetes' own API. Its String is kind/name.
type manifester interface {
	fmt.Stringer
	manifest() string
}

// applyAll makes one call, because each kubectl takes processor time from the machines.
func applyAll[M manifester](t testing.TB, objects ...M) {
	t.Helper()
	manifests := mapped(objects, func(m M) string { return m.manifest() })
	require.NoError(t, tryApply(strings.Join(manifests, "\n---\n")))
}

func deleteAll[M manifester](t testing.TB, objects ...M) {
	t.Helper()
	if len(objects) == 0 {
		return
	}
	refs := mapped(objects, func(m M) string { return m.String() })
	if _, err := tryKubectl("", append([]string{"delete", "--namespace", tenant, "--ignore-not-found", "--timeout=4m"}, refs...)...); err != nil {
		t.Fatalf("%v\n%s", err, volumeDiagnosis())
	}
}

// create makes objects for the length of the test.
func create[M manifester](t testing.TB, objects ...M) []M {
	t.Helper()
	t.Cleanup(func() { deleteAll(t, objects...) })
	applyAll(t, objects...)
	return objects
}

func mapped[A, B any](items []A, f func(A) B) []B {
	out := make([]B, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// fetch ignores the tenant's namespace for a cluster-scoped kind.
func fetch(name string, obj crclient.Object) error {
	ctx, cancel := bounded()
	defer cancel()
	return api.Get(ctx, crclient.ObjectKey{Namespace: tenant, Name: name}, obj)
}

func checkAbsent(name string, obj crclient.Object) error {
	err := fetch(name, obj)
	if err == nil {
		return fmt.Errorf("%T %s exists, with the finalizers %v", obj, name, obj.GetFinalizers())
	}
	return crclient.IgnoreNotFound(err)
}

// class is a StorageClass. Its parameters and fields are entries of YAML flow mappings.
type class struct {
	name               string
	provisioner        string
	protocol           v1alpha1.Protocol
	parameters, fields string
}

// class has immediate binding, and takes no space until it is written.
func (p pool) class(via v1alpha1.Protocol) class { return p.thickClass(via).with(`sparse: "true"`) }

func (p pool) thickClass(via v1alpha1.Protocol) class {
	return class{name: unique(string(via)), provisioner: driver, protocol: via, parameters: fmt.Sprintf("pool: %s, protocol: %s", p.name, via)}
}

func (c class) with(parameters string) class {
	c.parameters += ", " + parameters
	return c
}

func (c class) late() class {
	c.fields = "volumeBindingMode: WaitForFirstConsumer"
	return c
}

func (c class) String() string { return "storageclass/" + c.name }

func (c class) manifest() string {
	return fmt.Sprintf("apiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {name: %s}\nprovisioner: %s\n"+
		"allowVolumeExpansion: true\nparameters: {%s}\n%s\n", c.name, c.provisioner, c.parameters, c.fields)
}

// claim is a PersistentVolumeClaim. Its fields are further entries of its spec.
type claim struct {
	name   string
	class  class
	size   string
	access corev1.PersistentVolumeAccessMode
	raw    bool
	fields string
}

func (c class) claim() claim {
	return claim{name: unique(cmp.Or(string(c.protocol), "claim")), class: c, size: claimSize, access: corev1.ReadWriteOnce}
}

func (c claim) sized(size string) claim {
	c.size = size
	return c
}

// like is a new claim of the same class, size and modes.
func (c claim) like(fields string) claim {
	c.name, c.fields = c.class.claim().name, fields
	return c
}

func (c claim) clone() claim {
	return c.like("dataSource: {kind: PersistentVolumeClaim, name: " + c.name + "}")
}

func (c claim) String() string { return "persistentvolumeclaim/" + c.name }

func (c claim) manifest() string {
	mode := corev1.PersistentVolumeFilesystem
	if c.raw {
		mode = corev1.PersistentVolumeBlock
	}
	return fmt.Sprintf("apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: %s, namespace: %s}\n"+
		"spec: {storageClassName: %q, accessModes: [%s], volumeMode: %s, resources: {requests: {storage: %s}}, %s}\n",
		c.name, tenant, c.class.name, c.access, mode, c.size, c.fields)
}

// newClaims makes a class and a claim for each protocol.
func (p pool) newClaims(t testing.TB, protocols ...v1alpha1.Protocol) []claim {
	t.Helper()
	return createClaims(t, mapped(create(t, mapped(protocols, p.class)...), class.claim)...)
}

func createClaims(t testing.TB, claims ...claim) []claim {
	t.Helper()
	t.Cleanup(func() { deleteClaims(t, claims...) })
	applyAll(t, claims...)
	return claims
}

// deleteClaims returns when their volumes have gone too.
func deleteClaims(t testing.TB, claims ...claim) {
	t.Helper()
	var present []claim
	var volumes []string
	for _, c := range claims {
		var pvc corev1.PersistentVolumeClaim
		err := fetch(c.name, &pvc)
		require.NoError(t, crclient.IgnoreNotFound(err))
		if err == nil {
			present, volumes = append(present, c), append(volumes, "pvc-"+string(pvc.UID))
			// A volume that was brought back has another name.
			var pv corev1.PersistentVolume
			if fetch(pvc.Spec.VolumeName, &pv) == nil && pv.Spec.CSI != nil && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
				volumes = append(volumes, pv.Name, pv.Spec.CSI.VolumeHandle)
			}
		}
	}
	deleteAll(t, present...)
	for _, name := range volumes {
		awaitVolumes(t, "volume "+name+" to go", func() error {
			return errors.Join(checkAbsent(name, &corev1.PersistentVolume{}), checkAbsent(name, &v1alpha1.Dataset{}))
		})
	}
}

func (c claim) bound(t testing.TB) *corev1.PersistentVolumeClaim {
	t.Helper()
	var pvc corev1.PersistentVolumeClaim
	awaitVolumes(t, c.String()+" to be bound", func() error {
		if err := fetch(c.name, &pvc); err != nil || pvc.Status.Phase == corev1.ClaimBound {
			return err
		}
		return fmt.Errorf("it is %s", pvc.Status.Phase)
	})
	return &pvc
}

func (c claim) volumeName(t testing.TB) string {
	t.Helper()
	return c.bound(t).Spec.VolumeName
}

// dataset is the one behind a bound claim.
func (c claim) dataset(t *testing.T) dataset {
	t.Helper()
	obj := object[*v1alpha1.Dataset]{name: c.volumeName(t)}.get(t)
	d := poolNamed(obj.Spec.Pool).datasetNamed(obj.Name)
	d.path = obj.PathInPool()
	return d
}

// attachmentsOf returns the VolumeAttachments of a PersistentVolume.
func attachmentsOf(volume string) ([]storagev1.VolumeAttachment, error) {
	ctx, cancel := bounded()
	defer cancel()
	var list storagev1.VolumeAttachmentList
	err := api.List(ctx, &list)
	return slices.DeleteFunc(list.Items, func(va storagev1.VolumeAttachment) bool {
		name := va.Spec.Source.PersistentVolumeName
		return name == nil || *name != volume
	}), err
}

// reach is how the one node that has the claim reaches it.
func (c claim) reach(t *testing.T) csiattach.Access {
	t.Helper()
	attachments, err := attachmentsOf(c.volumeName(t))
	require.NoError(t, err)
	require.Len(t, attachments, 1, "attachments of %s", c)
	access, err := csiattach.ParseAccess(attachments[0].Status.AttachmentMetadata)
	require.NoError(t, err)
	return access
}

func awaitDetached(t *testing.T, claims ...claim) {
	t.Helper()
	for _, c := range claims {
		volume := c.volumeName(t)
		awaitVolumes(t, c.String()+" to be detached", func() error {
			attachments, err := attachmentsOf(volume)
			if err == nil && len(attachments) > 0 {
				return fmt.Errorf("it is attached to %s", attachments[0].Spec.NodeName)
			}
			return err
		})
	}
}

// awaitWarning waits for a Warning about the named object that has all the words.
func awaitWarning(t *testing.T, name string, words ...string) {
	t.Helper()
	awaitVolumes(t, fmt.Sprintf("a Warning about %s with %q", name, words), func() error { return checkWarning(name, words...) })
}

func checkWarning(name string, words ...string) error {
	ctx, cancel := bounded()
	defer cancel()
	var events corev1.EventList
	if err := api.List(ctx, &events, crclient.MatchingFields{"involvedObject.name": name, "type": corev1.EventTypeWarning}); err != nil {
		return err
	}
	texts := mapped(events.Items, func(e corev1.Event) string { return e.Reason + ": " + e.Message })
	for _, text := range texts {
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
			return nil
		}
	}
	return fmt.Errorf("the Warnings are %q", texts)
}

// staticVolume is a PersistentVolume that asks the provisioner to delete it, which a careless administrator might write.
type staticVolume struct {
	name, dataset string
	access        corev1.PersistentVolumeAccessMode
}

func (v staticVolume) String() string { return "persistentvolume/" + v.name }

func (v staticVolume) manifest() string {
	return fmt.Sprintf(`apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s, annotations: {pv.kubernetes.io/provisioned-by: %[2]s}}
spec:
  capacity: {storage: %[3]s}
  accessModes: [%[5]s]
  persistentVolumeReclaimPolicy: Delete
  csi: {driver: %[2]s, volumeHandle: %[4]s}
`, v.name, driver, claimSize, v.dataset, v.access)
}

// staticClaim binds a claim to the dataset by a PersistentVolume of its own.
func (d dataset) staticClaim(t *testing.T, access corev1.PersistentVolumeAccessMode) claim {
	t.Helper()
	c := class{}.claim().like("volumeName: " + create(t, staticVolume{unique("static"), d.name, access})[0].name)
	c.access = access
	return create(t, c)[0]
}

// parentByHand makes a filesystem with these options of zfs create, and returns the parameter that puts a class's volumes there.
func (p pool) parentByHand(t *testing.T, options string) (parent dataset, parameter string) {
	t.Helper()
	parent = p.newDataset(t, "byhand")
	server.sh(t, "zfs create %s %s", options, parent.zfsName())
	return parent, "parent: " + parent.path
}

// child reserves a name for a Dataset directly below.
func (d dataset) child(t *testing.T, name string) dataset {
	return d.pool.datasetAt(t, name, d.path+"/"+name)
}

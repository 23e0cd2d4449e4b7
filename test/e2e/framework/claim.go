//go:build e2e

package framework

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
	Driver = "csi.zfs-operator.io"
	// Tenant is the namespace of the tests' claims and pods.
	Tenant    = "default"
	ClaimSize = "64Mi"
)

var (
	NetworkProtocols = []v1alpha1.Protocol{v1alpha1.NFS, v1alpha1.ISCSI, v1alpha1.NVMeTCP}
	AllProtocols     = append([]v1alpha1.Protocol{v1alpha1.Local}, NetworkProtocols...)
)

// Manifester is an object of Kubernetes' own API. Its String is kind/name.
type Manifester interface {
	fmt.Stringer
	Manifest() string
}

// ApplyAll makes one call, because each kubectl takes processor time from the machines.
func ApplyAll[M Manifester](t testing.TB, objects ...M) {
	t.Helper()
	manifests := Mapped(objects, func(m M) string { return m.Manifest() })
	require.NoError(t, TryApply(strings.Join(manifests, "\n---\n")))
}

func DeleteAll[M Manifester](t testing.TB, objects ...M) {
	t.Helper()
	if len(objects) == 0 {
		return
	}
	refs := Mapped(objects, func(m M) string { return m.String() })
	if _, err := TryKubectl("", append([]string{"delete", "--namespace", Tenant, "--ignore-not-found", "--timeout=4m"}, refs...)...); err != nil {
		t.Fatalf("%v\n%s", err, VolumeDiagnosis())
	}
}

// Create makes objects for the length of the test.
func Create[M Manifester](t testing.TB, objects ...M) []M {
	t.Helper()
	t.Cleanup(func() { DeleteAll(t, objects...) })
	ApplyAll(t, objects...)
	return objects
}

func Mapped[A, B any](items []A, f func(A) B) []B {
	out := make([]B, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// Fetch ignores the tenant's namespace for a cluster-scoped kind.
func Fetch(name string, obj crclient.Object) error {
	ctx, cancel := Bounded()
	defer cancel()
	return API.Get(ctx, crclient.ObjectKey{Namespace: Tenant, Name: name}, obj)
}

func CheckAbsent(name string, obj crclient.Object) error {
	err := Fetch(name, obj)
	if err == nil {
		return fmt.Errorf("%T %s exists, with the finalizers %v", obj, name, obj.GetFinalizers())
	}
	return crclient.IgnoreNotFound(err)
}

// Class is a StorageClass. Its parameters and fields are entries of YAML flow mappings.
type Class struct {
	Name               string
	Provisioner        string
	Protocol           v1alpha1.Protocol
	Parameters, Fields string
}

// Class has immediate binding, and takes no space until it is written.
func (p Pool) Class(via v1alpha1.Protocol) Class { return p.ThickClass(via).With(`sparse: "true"`) }

func (p Pool) ThickClass(via v1alpha1.Protocol) Class {
	return Class{Name: Unique(string(via)), Provisioner: Driver, Protocol: via, Parameters: fmt.Sprintf("pool: %s, protocol: %s", p.Name, via)}
}

func (c Class) With(parameters string) Class {
	c.Parameters += ", " + parameters
	return c
}

func (c Class) Late() Class {
	c.Fields = "volumeBindingMode: WaitForFirstConsumer"
	return c
}

func (c Class) String() string { return "storageclass/" + c.Name }

func (c Class) Manifest() string {
	return fmt.Sprintf("apiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {name: %s}\nprovisioner: %s\n"+
		"allowVolumeExpansion: true\nparameters: {%s}\n%s\n", c.Name, c.Provisioner, c.Parameters, c.Fields)
}

// Claim is a PersistentVolumeClaim. Its fields are further entries of its spec.
type Claim struct {
	Name   string
	Class  Class
	size   string
	Access corev1.PersistentVolumeAccessMode
	Raw    bool
	Fields string
}

func (c Class) Claim() Claim {
	return Claim{Name: Unique(cmp.Or(string(c.Protocol), "claim")), Class: c, size: ClaimSize, Access: corev1.ReadWriteOnce}
}

func (c Claim) Sized(size string) Claim {
	c.size = size
	return c
}

// Like is a new claim of the same class, size and modes.
func (c Claim) Like(fields string) Claim {
	c.Name, c.Fields = c.Class.Claim().Name, fields
	return c
}

func (c Claim) Clone() Claim {
	return c.Like("dataSource: {kind: PersistentVolumeClaim, name: " + c.Name + "}")
}

func (c Claim) String() string { return "persistentvolumeclaim/" + c.Name }

func (c Claim) Manifest() string {
	mode := corev1.PersistentVolumeFilesystem
	if c.Raw {
		mode = corev1.PersistentVolumeBlock
	}
	return fmt.Sprintf("apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: %s, namespace: %s}\n"+
		"spec: {storageClassName: %q, accessModes: [%s], volumeMode: %s, resources: {requests: {storage: %s}}, %s}\n",
		c.Name, Tenant, c.Class.Name, c.Access, mode, c.size, c.Fields)
}

// NewClaims makes a class and a claim for each protocol.
func (p Pool) NewClaims(t testing.TB, protocols ...v1alpha1.Protocol) []Claim {
	t.Helper()
	return CreateClaims(t, Mapped(Create(t, Mapped(protocols, p.Class)...), Class.Claim)...)
}

func CreateClaims(t testing.TB, claims ...Claim) []Claim {
	t.Helper()
	t.Cleanup(func() { DeleteClaims(t, claims...) })
	ApplyAll(t, claims...)
	return claims
}

// DeleteClaims returns when their volumes have gone too.
func DeleteClaims(t testing.TB, claims ...Claim) {
	t.Helper()
	var present []Claim
	var volumes []string
	for _, c := range claims {
		var pvc corev1.PersistentVolumeClaim
		err := Fetch(c.Name, &pvc)
		require.NoError(t, crclient.IgnoreNotFound(err))
		if err == nil {
			present, volumes = append(present, c), append(volumes, "pvc-"+string(pvc.UID))
			// A volume that was brought back has another name.
			var pv corev1.PersistentVolume
			if Fetch(pvc.Spec.VolumeName, &pv) == nil && pv.Spec.CSI != nil && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
				volumes = append(volumes, pv.Name, pv.Spec.CSI.VolumeHandle)
			}
		}
	}
	DeleteAll(t, present...)
	for _, name := range volumes {
		AwaitVolumes(t, "volume "+name+" to go", func() error {
			return errors.Join(CheckAbsent(name, &corev1.PersistentVolume{}), CheckAbsent(name, &v1alpha1.Dataset{}))
		})
	}
}

func (c Claim) Bound(t testing.TB) *corev1.PersistentVolumeClaim {
	t.Helper()
	var pvc corev1.PersistentVolumeClaim
	AwaitVolumes(t, c.String()+" to be bound", func() error {
		if err := Fetch(c.Name, &pvc); err != nil || pvc.Status.Phase == corev1.ClaimBound {
			return err
		}
		return fmt.Errorf("it is %s", pvc.Status.Phase)
	})
	return &pvc
}

func (c Claim) VolumeName(t testing.TB) string {
	t.Helper()
	return c.Bound(t).Spec.VolumeName
}

// Dataset is the one behind a bound claim.
func (c Claim) Dataset(t *testing.T) Dataset {
	t.Helper()
	obj := Object[*v1alpha1.Dataset]{Name: c.VolumeName(t)}.Get(t)
	d := PoolNamed(obj.Spec.Pool).DatasetNamed(obj.Name)
	d.Path = obj.PathInPool()
	return d
}

// attachmentsOf returns the VolumeAttachments of a PersistentVolume.
func attachmentsOf(volume string) ([]storagev1.VolumeAttachment, error) {
	ctx, cancel := Bounded()
	defer cancel()
	var list storagev1.VolumeAttachmentList
	err := API.List(ctx, &list)
	return slices.DeleteFunc(list.Items, func(va storagev1.VolumeAttachment) bool {
		name := va.Spec.Source.PersistentVolumeName
		return name == nil || *name != volume
	}), err
}

// Reach is how the one node that has the claim reaches it.
func (c Claim) Reach(t *testing.T) csiattach.Access {
	t.Helper()
	attachments, err := attachmentsOf(c.VolumeName(t))
	require.NoError(t, err)
	require.Len(t, attachments, 1, "attachments of %s", c)
	access, err := csiattach.ParseAccess(attachments[0].Status.AttachmentMetadata)
	require.NoError(t, err)
	return access
}

func AwaitDetached(t *testing.T, claims ...Claim) {
	t.Helper()
	for _, c := range claims {
		volume := c.VolumeName(t)
		AwaitVolumes(t, c.String()+" to be detached", func() error {
			attachments, err := attachmentsOf(volume)
			if err == nil && len(attachments) > 0 {
				return fmt.Errorf("it is attached to %s", attachments[0].Spec.NodeName)
			}
			return err
		})
	}
}

// AwaitWarning waits for a Warning about the named object that has all the words.
func AwaitWarning(t *testing.T, name string, words ...string) {
	t.Helper()
	AwaitVolumes(t, fmt.Sprintf("a Warning about %s with %q", name, words), func() error { return checkWarning(name, words...) })
}

func checkWarning(name string, words ...string) error {
	ctx, cancel := Bounded()
	defer cancel()
	var events corev1.EventList
	if err := API.List(ctx, &events, crclient.MatchingFields{"involvedObject.name": name, "type": corev1.EventTypeWarning}); err != nil {
		return err
	}
	texts := Mapped(events.Items, func(e corev1.Event) string { return e.Reason + ": " + e.Message })
	for _, text := range texts {
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
			return nil
		}
	}
	return fmt.Errorf("the Warnings are %q", texts)
}

// StaticVolume is a PersistentVolume that asks the provisioner to delete it, which a careless administrator might write.
type StaticVolume struct {
	Name, Dataset string
	Access        corev1.PersistentVolumeAccessMode
}

func (v StaticVolume) String() string { return "persistentvolume/" + v.Name }

func (v StaticVolume) Manifest() string {
	return fmt.Sprintf(`apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s, annotations: {pv.kubernetes.io/provisioned-by: %[2]s}}
spec:
  capacity: {storage: %[3]s}
  accessModes: [%[5]s]
  persistentVolumeReclaimPolicy: Delete
  csi: {driver: %[2]s, volumeHandle: %[4]s}
`, v.Name, Driver, ClaimSize, v.Dataset, v.Access)
}

// StaticClaim binds a claim to the dataset by a PersistentVolume of its own.
func (d Dataset) StaticClaim(t *testing.T, access corev1.PersistentVolumeAccessMode) Claim {
	t.Helper()
	c := Class{}.Claim().Like("volumeName: " + Create(t, StaticVolume{Unique("static"), d.Name, access})[0].Name)
	c.Access = access
	return Create(t, c)[0]
}

// ParentByHand makes a filesystem with these options of zfs create, and returns the parameter that puts a class's volumes there.
func (p Pool) ParentByHand(t *testing.T, options string) (parent Dataset, parameter string) {
	t.Helper()
	parent = p.NewDataset(t, "byhand")
	Server.Sh(t, "zfs create %s %s", options, parent.ZFSName())
	return parent, "parent: " + parent.Path
}

// Child reserves a name for a Dataset directly below.
func (d Dataset) Child(t *testing.T, name string) Dataset {
	return d.Pool.DatasetAt(t, name, d.Path+"/"+name)
}

package v1alpha1

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KeyFinalizer keeps a Secret for as long as an object names it, or data needs its key.
const KeyFinalizer = "zfs-operator.io/key"

// KeyNeededPrefix starts the annotations of a Secret by which each pool and Replication names its data that needs the key.
const KeyNeededPrefix = "key.zfs-operator.io/"

// KeyNeededBy returns the values of those annotations, sorted.
func KeyNeededBy(secret metav1.Object) (datasets []string) {
	for name, value := range secret.GetAnnotations() {
		if strings.HasPrefix(name, KeyNeededPrefix) {
			datasets = append(datasets, value)
		}
	}
	slices.Sort(datasets)
	return datasets
}

// Reasons of an encrypted ZPool or Dataset, besides ReasonKeyNotLoaded and ReasonBadSecret.
const (
	ReasonKeyAtRisk     Reason = "KeyAtRisk"
	ReasonCannotEncrypt Reason = "CannotEncrypt"
)

// Encryption says where the key of a pool or dataset is.
// +kubebuilder:validation:XValidation:rule="!has(self.previousSecretName) || self.previousSecretName != self.secretName",message="previousSecretName names another Secret, which holds the key in force: put the new key into the one of secretName"
type Encryption struct {
	// A Secret in the operator's namespace with either passphrase (one line of 8 to 512 bytes) or hex (64 digits).
	// Keep a copy outside the cluster: without the key the data is lost. Editing the Secret does not change the key.
	SecretName ObjectName `json:"secretName"`
	// Rotates the key: if this Secret holds the key in force, the one in secretName takes its place. Remove it afterwards.
	// +optional
	PreviousSecretName ObjectName `json:"previousSecretName,omitempty"`
}

// KeyState says whether encrypted data can be read, now and after a reboot.
// +kubebuilder:validation:Enum=Loaded;AtRisk;Unmanaged;Locked
type KeyState string

// The states of a key.
const (
	KeyLoaded    KeyState = "Loaded"
	KeyAtRisk    KeyState = "AtRisk"
	KeyUnmanaged KeyState = "Unmanaged"
	KeyLocked    KeyState = "Locked"
)

// EncryptionStatus describes the key of encrypted data.
type EncryptionStatus struct {
	// Loaded: the data can be read. AtRisk: it can, but its Secret is missing, wrong or being deleted.
	// Unmanaged: it can, with a key that was loaded by hand. Locked: it cannot.
	Key KeyState `json:"key"`
	// The ZFS dataset that the key belongs to: this one, an ancestor, or that of a clone's origin.
	// +kubebuilder:validation:MaxLength=255
	Root string `json:"root"`
	// The key's format: passphrase, hex or raw.
	// +kubebuilder:validation:MaxLength=16
	Format string `json:"format"`
	// The Secret whose key was last seen to fit. A rotation is done when this is spec.encryption.secretName.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	SecretName string `json:"secretName,omitempty"`
}

// Encryptable is a kind that can have a key.
// +kubebuilder:object:generate=false
type Encryptable interface {
	Object
	// Encryption returns that part of the spec, which may be nil, and that of the status.
	Encryption() (*Encryption, *EncryptionStatus)
}

// Encryption implements Encryptable.
func (p *ZPool) Encryption() (*Encryption, *EncryptionStatus) {
	return p.Spec.Encryption, &p.Status.Encryption
}

// Encryption implements Encryptable.
func (d *Dataset) Encryption() (*Encryption, *EncryptionStatus) {
	return d.Spec.Encryption, &d.Status.Encryption
}

// KeySecrets lists the Secrets that an object needs. The one that last fitted is among them
// even after an edit of the spec, since it may hold the only copy of the key.
func KeySecrets(obj Encryptable) []string {
	spec, status := obj.Encryption()
	names := []string{status.SecretName}
	if spec != nil {
		names = append(names, spec.SecretName, spec.PreviousSecretName)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

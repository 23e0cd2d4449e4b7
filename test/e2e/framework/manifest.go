//go:build e2e

package framework

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	crclient "sigs.k8s.io/controller-runtime/pkg/client"
)

// Manifester is an object of Kubernetes' own API. Its String is kind/name.
type Manifester interface {
	fmt.Stringer
	// Manifest returns the object as YAML.
	Manifest() string
}

// ApplyAll applies the objects in one call, because each kubectl takes processor time from the machines.
func ApplyAll[M Manifester](t testing.TB, objects ...M) {
	t.Helper()
	manifests := Mapped(objects, func(m M) string { return m.Manifest() })
	require.NoError(t, TryApply(strings.Join(manifests, "\n---\n")))
}

// DeleteAll deletes those of the objects that exist, and returns when they have gone.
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

// Fetch reads an object of the Tenant's namespace, or a cluster-scoped one.
func Fetch(name string, obj crclient.Object) error {
	ctx, cancel := Bounded()
	defer cancel()
	return API.Get(ctx, crclient.ObjectKey{Namespace: Tenant, Name: name}, obj)
}

// CheckAbsent returns an error unless the API server says that there is no such object.
func CheckAbsent(name string, obj crclient.Object) error {
	err := Fetch(name, obj)
	if err == nil {
		return fmt.Errorf("%T %s exists, with the finalizers %v", obj, name, obj.GetFinalizers())
	}
	return crclient.IgnoreNotFound(err)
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

// Mapped returns what f makes of each item.
func Mapped[A, B any](items []A, f func(A) B) []B {
	out := make([]B, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

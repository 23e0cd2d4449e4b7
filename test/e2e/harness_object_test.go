//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	crclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// object is a handle on one object of our API, whether it exists or not.
type object[T v1alpha1.Object] struct {
	name string
	// base holds the fields that every spec of this object has.
	base string
}

func znode(n node) object[*v1alpha1.ZNode] { return object[*v1alpha1.ZNode]{name: string(n)} }

func (o object[T]) kind() string { return reflect.TypeFor[T]().Elem().Name() }

func (o object[T]) String() string { return strings.ToLower(o.kind()) + "/" + o.name }

func (o object[T]) read() (T, error) {
	ctx, cancel := bounded()
	defer cancel()
	obj := reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
	return obj, api.Get(ctx, crclient.ObjectKey{Name: o.name}, obj)
}

func (o object[T]) get(t *testing.T) T {
	t.Helper()
	obj, err := o.read()
	require.NoError(t, err)
	return obj
}

// manifest takes the spec as the entries of a YAML flow mapping.
func (o object[T]) manifest(spec string) string {
	return fmt.Sprintf("apiVersion: zfs-operator.io/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n",
		o.kind(), o.name, strings.Trim(o.base+", "+spec, ", "))
}

// apply creates the object or replaces its spec.
func (o object[T]) apply(t testing.TB, format string, args ...any) {
	t.Helper()
	require.NoError(t, tryApply(o.manifest(fmt.Sprintf(format, args...))))
}

func (o object[T]) patch(t *testing.T, mergePatch string) {
	t.Helper()
	kubectl(t, "patch", o.String(), "--type=merge", "--patch", mergePatch)
}

// poke causes a pass now, for changes that the agent would otherwise find only at its next resync.
func (o object[T]) poke(t *testing.T) {
	t.Helper()
	// The last pass of a deletion may have come first.
	_, err := tryKubectl("", "annotate", "--overwrite", o.String(), "e2e.test/poke="+unique("poke"))
	if _, readErr := o.read(); !apierrors.IsNotFound(readErr) {
		require.NoError(t, err)
	}
}

// pause returns once the agent has seen the annotation.
func (o object[T]) pause(t *testing.T) {
	t.Helper()
	kubectl(t, "annotate", "--overwrite", o.String(), v1alpha1.PausedAnnotation+"=true")
	o.await(t, "paused", func(obj T) bool { return obj.Common().Summary == v1alpha1.ReasonPaused })
}

func (o object[T]) resume(t *testing.T) {
	t.Helper()
	kubectl(t, "annotate", o.String(), v1alpha1.PausedAnnotation+"-")
}

func (o object[T]) startDeleting(t *testing.T) {
	t.Helper()
	kubectl(t, "delete", o.String(), "--wait=false")
}

func (o object[T]) checkGone() error {
	obj, err := o.read()
	if err == nil {
		return fmt.Errorf("%s exists, with the status\n%s", o, describe(obj))
	}
	return crclient.IgnoreNotFound(err)
}

func (o object[T]) gone(t *testing.T) {
	t.Helper()
	eventually(t, o.String()+" to go", o.checkGone)
}

func (o object[T]) delete(t *testing.T) {
	t.Helper()
	o.startDeleting(t)
	o.gone(t)
}

// remove deletes the object in whatever state a test left it. One that hangs is released, and reported.
func (o object[T]) remove() error {
	obj, err := o.read()
	if err != nil {
		return crclient.IgnoreNotFound(err)
	}
	if v1alpha1.IsPaused(obj) {
		if _, err := tryKubectl("", "annotate", o.String(), v1alpha1.PausedAnnotation+"-"); err != nil {
			return err
		}
	}
	_, err = tryKubectl("", "delete", o.String(), "--ignore-not-found", "--timeout="+(2*time.Minute).String())
	if err == nil {
		return nil
	}
	err = errors.Join(err, o.checkGone())
	return errors.Join(err, o.releaseFinalizers())
}

func (o object[T]) releaseFinalizers() error {
	_, err := tryKubectl("", "patch", o.String(), "--type=merge", "--patch", `{"metadata": {"finalizers": null}}`)
	return err
}

func (o object[T]) removeLater(t testing.TB) {
	t.Cleanup(func() { assert.NoError(t, o.remove()) })
}

// awaitEvent waits for an Event about the object that has the text.
func (o object[T]) awaitEvent(t *testing.T, text string) {
	t.Helper()
	selector := "--field-selector=involvedObject.uid=" + string(o.get(t).GetUID())
	eventually(t, "an Event with "+text, func() error {
		out, err := tryKubectl("", "get", "events", "--all-namespaces", selector)
		if err == nil && !strings.Contains(out, text) {
			return fmt.Errorf("the Events are\n%s", out)
		}
		return err
	})
}

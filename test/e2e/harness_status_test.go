//go:build e2e

package e2e

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// stallPatience is how long a wait bears with Stalled. It outlasts the agent's periodic rechecks.
const stallPatience = 75 * time.Second

func describe(obj v1alpha1.Object) string {
	out, err := yaml.Marshal(reflect.ValueOf(obj).Elem().FieldByName("Status").Interface())
	if err != nil {
		return err.Error()
	}
	return string(out)
}

// condition returns the zero value for one that is absent.
func condition(obj v1alpha1.Object, kind string) metav1.Condition {
	if c := meta.FindStatusCondition(obj.Common().Conditions, kind); c != nil {
		return *c
	}
	return metav1.Condition{}
}

func holds(obj v1alpha1.Object, kind string) bool {
	return condition(obj, kind).Status == metav1.ConditionTrue
}

// says reports whether a condition has this status and reason, and all the words in its message.
func says(obj v1alpha1.Object, kind string, status metav1.ConditionStatus, reason v1alpha1.Reason, words ...string) bool {
	c := condition(obj, kind)
	for _, word := range words {
		if !strings.Contains(strings.ToLower(c.Message), strings.ToLower(word)) {
			return false
		}
	}
	return c.Status == status && c.Reason == string(reason)
}

// await waits until a status of the present spec satisfies done.
func (o object[T]) await(t testing.TB, what string, done func(T) bool) T {
	t.Helper()
	return o.awaitAny(t, what, func(obj T) bool { return obj.Common().ObservedGeneration == obj.GetGeneration() && done(obj) })
}

// awaitAny also takes a status that describes an earlier spec.
func (o object[T]) awaitAny(t testing.TB, what string, done func(T) bool) (obj T) {
	t.Helper()
	lastUnstalled := time.Now()
	eventually(t, fmt.Sprintf("%s to be %s", o, what), func() (err error) {
		if obj, err = o.read(); err != nil || done(obj) {
			return err
		}
		if !holds(obj, v1alpha1.Stalled) {
			lastUnstalled = time.Now()
		} else if time.Since(lastUnstalled) > stallPatience {
			return fmt.Errorf("%w: it stays Stalled\n%s", errHopeless, describe(obj))
		}
		return fmt.Errorf("at generation %d its status is\n%s", obj.GetGeneration(), describe(obj))
	})
	return obj
}

func (o object[T]) ready(t testing.TB) T {
	t.Helper()
	return o.await(t, "Ready", func(obj T) bool { return holds(obj, v1alpha1.Ready) && !holds(obj, v1alpha1.Stalled) })
}

func (o object[T]) healthy(t *testing.T) T {
	t.Helper()
	return o.await(t, "Healthy", func(obj T) bool {
		return holds(obj, v1alpha1.Ready) && holds(obj, v1alpha1.Healthy) && !holds(obj, v1alpha1.Stalled)
	})
}

func (o object[T]) unhealthy(t *testing.T, reason v1alpha1.Reason, words ...string) T {
	t.Helper()
	return o.await(t, fmt.Sprintf("unhealthy for %s %q", reason, words), func(obj T) bool {
		return says(obj, v1alpha1.Healthy, metav1.ConditionFalse, reason, words...)
	})
}

// notReady waits for Ready=False, with or without Stalled.
func (o object[T]) notReady(t *testing.T, reason v1alpha1.Reason, words ...string) T {
	t.Helper()
	return o.await(t, fmt.Sprintf("not Ready for %s %q", reason, words), func(obj T) bool {
		return says(obj, v1alpha1.Ready, metav1.ConditionFalse, reason, words...)
	})
}

// refused waits for Stalled on something that does not work.
func (o object[T]) refused(t *testing.T, reason v1alpha1.Reason, words ...string) T {
	t.Helper()
	return o.await(t, fmt.Sprintf("Stalled and not Ready for %s %q", reason, words), func(obj T) bool {
		return says(obj, v1alpha1.Stalled, metav1.ConditionTrue, reason, words...) && !holds(obj, v1alpha1.Ready)
	})
}

// stalledButReady waits for Stalled on something that still works.
func (o object[T]) stalledButReady(t *testing.T, reason v1alpha1.Reason, words ...string) T {
	t.Helper()
	return o.await(t, fmt.Sprintf("Stalled but Ready for %s %q", reason, words), func(obj T) bool {
		return says(obj, v1alpha1.Stalled, metav1.ConditionTrue, reason, words...) && holds(obj, v1alpha1.Ready)
	})
}

// blocked waits for a deletion to be held up, in whichever condition that is told.
func (o object[T]) blocked(t *testing.T, reason v1alpha1.Reason, words ...string) {
	t.Helper()
	o.await(t, fmt.Sprintf("kept from deletion for %s %q", reason, words), func(obj T) bool {
		return obj.GetDeletionTimestamp() != nil && (says(obj, v1alpha1.Stalled, metav1.ConditionTrue, reason, words...) ||
			says(obj, v1alpha1.Ready, metav1.ConditionFalse, reason, words...))
	})
}

//go:build e2e

package framework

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

// Describe returns the object's status as YAML.
func Describe(obj v1alpha1.Object) string {
	out, err := yaml.Marshal(reflect.ValueOf(obj).Elem().FieldByName("Status").Interface())
	if err != nil {
		return err.Error()
	}
	return string(out)
}

// Condition returns the object's condition of this type, or the zero value if it has none.
func Condition(obj v1alpha1.Object, kind string) metav1.Condition {
	if c := meta.FindStatusCondition(obj.Common().Conditions, kind); c != nil {
		return *c
	}
	return metav1.Condition{}
}

// Holds reports whether the condition of this type is True.
func Holds(obj v1alpha1.Object, kind string) bool {
	return Condition(obj, kind).Status == metav1.ConditionTrue
}

// Says reports whether a condition has this status and reason, and all the words in its message.
func Says(obj v1alpha1.Object, kind string, status metav1.ConditionStatus, reason v1alpha1.Reason, words ...string) bool {
	c := Condition(obj, kind)
	for _, word := range words {
		if !strings.Contains(strings.ToLower(c.Message), strings.ToLower(word)) {
			return false
		}
	}
	return c.Status == status && c.Reason == string(reason)
}

// Await waits until a status of the present spec satisfies done.
func (o Object[T]) Await(t testing.TB, what string, done func(T) bool) T {
	t.Helper()
	return o.AwaitAny(t, what, func(obj T) bool { return obj.Common().ObservedGeneration == obj.GetGeneration() && done(obj) })
}

// AwaitAny is Await that also takes a status that describes an earlier spec.
func (o Object[T]) AwaitAny(t testing.TB, what string, done func(T) bool) (obj T) {
	t.Helper()
	lastUnstalled := time.Now()
	Eventually(t, fmt.Sprintf("%s to be %s", o, what), func() (err error) {
		if obj, err = o.Read(); err != nil || done(obj) {
			return err
		}
		if !Holds(obj, v1alpha1.Stalled) {
			lastUnstalled = time.Now()
		} else if time.Since(lastUnstalled) > stallPatience {
			return fmt.Errorf("%w: it stays Stalled\n%s", ErrHopeless, Describe(obj))
		}
		return fmt.Errorf("at generation %d its status is\n%s", obj.GetGeneration(), Describe(obj))
	})
	return obj
}

// Ready waits until the object is Ready and not Stalled.
func (o Object[T]) Ready(t testing.TB) T {
	t.Helper()
	return o.Await(t, "Ready", func(obj T) bool { return Holds(obj, v1alpha1.Ready) && !Holds(obj, v1alpha1.Stalled) })
}

// Healthy waits until the object is Ready, Healthy and not Stalled.
func (o Object[T]) Healthy(t *testing.T) T {
	t.Helper()
	return o.Await(t, "Healthy", func(obj T) bool {
		return Holds(obj, v1alpha1.Ready) && Holds(obj, v1alpha1.Healthy) && !Holds(obj, v1alpha1.Stalled)
	})
}

// Unhealthy waits for Healthy=False, with this reason and all the words.
func (o Object[T]) Unhealthy(t *testing.T, reason v1alpha1.Reason, words ...string) T {
	t.Helper()
	return o.Await(t, fmt.Sprintf("unhealthy for %s %q", reason, words), func(obj T) bool {
		return Says(obj, v1alpha1.Healthy, metav1.ConditionFalse, reason, words...)
	})
}

// NotReady waits for Ready=False, with or without Stalled.
func (o Object[T]) NotReady(t *testing.T, reason v1alpha1.Reason, words ...string) T {
	t.Helper()
	return o.Await(t, fmt.Sprintf("not Ready for %s %q", reason, words), func(obj T) bool {
		return Says(obj, v1alpha1.Ready, metav1.ConditionFalse, reason, words...)
	})
}

// Refused waits for Stalled on something that does not work.
func (o Object[T]) Refused(t *testing.T, reason v1alpha1.Reason, words ...string) T {
	t.Helper()
	return o.Await(t, fmt.Sprintf("Stalled and not Ready for %s %q", reason, words), func(obj T) bool {
		return Says(obj, v1alpha1.Stalled, metav1.ConditionTrue, reason, words...) && !Holds(obj, v1alpha1.Ready)
	})
}

// StalledButReady waits for Stalled on something that still works.
func (o Object[T]) StalledButReady(t *testing.T, reason v1alpha1.Reason, words ...string) T {
	t.Helper()
	return o.Await(t, fmt.Sprintf("Stalled but Ready for %s %q", reason, words), func(obj T) bool {
		return Says(obj, v1alpha1.Stalled, metav1.ConditionTrue, reason, words...) && Holds(obj, v1alpha1.Ready)
	})
}

// Blocked waits for a deletion to be held up, in whichever condition that is told.
func (o Object[T]) Blocked(t *testing.T, reason v1alpha1.Reason, words ...string) {
	t.Helper()
	o.Await(t, fmt.Sprintf("kept from deletion for %s %q", reason, words), func(obj T) bool {
		return obj.GetDeletionTimestamp() != nil && (Says(obj, v1alpha1.Stalled, metav1.ConditionTrue, reason, words...) ||
			Says(obj, v1alpha1.Ready, metav1.ConditionFalse, reason, words...))
	})
}

//go:build e2e

package framework

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"
)

// Patience bounds every command and every wait. It is far above the usual times, which a busy host multiplies.
const Patience = 5 * time.Minute

// ErrHopeless ends a wait early.
var ErrHopeless = errors.New("no use waiting")

// Bounded returns a context that ends after Patience. It does not derive from the test's, which is cancelled before cleanups run.
func Bounded() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), Patience)
}

// Poll repeats check until it succeeds. It rests for as long as a check took, to leave the node time to work.
func Poll(check func() error) error {
	for deadline := time.Now().Add(Patience); ; {
		started := time.Now()
		err := check()
		if err == nil || errors.Is(err, ErrHopeless) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("still after %s: %w", Patience, err)
		}
		time.Sleep(250*time.Millisecond + min(time.Since(started), 3*time.Second))
	}
}

// Eventually is Poll that must succeed. Its failure shows our objects and the ends of our logs.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	if err := Poll(check); err != nil {
		t.Fatalf("waiting for %s: %v\n%s", what, err, diagnosis())
	}
}

// diagnosis is what a person would look at first. A part that cannot be had is replaced by its error.
func diagnosis() string {
	part := func(title string, args ...string) string {
		out, err := TryKubectl("", append(args, "--request-timeout=20s")...)
		if err != nil {
			out = err.Error()
		}
		return fmt.Sprintf("--- %s\n%s\n", title, out)
	}
	report := part("objects", "get", "zfs", "--output=wide") +
		part("manager", "logs", "--namespace", Namespace, "--tail=15", "deployment/zfs-operator-manager")
	pod, err := AgentPod()
	if err != nil {
		return report + "--- agent\n" + err.Error()
	}
	return report + part("agent", "logs", "--namespace", Namespace, "--tail=60", pod.Name)
}

// Once returns a function that calls f the first time only. Unlike with sync.OnceFunc, f may fail the test without a panic.
func Once(f func()) func() {
	var o sync.Once
	return func() { o.Do(f) }
}

package controller

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

const (
	// maxWait bounds each wait, so that what is in the way soon shows in an Event. The sidecars then call again.
	maxWait = time.Minute
	// responseMargin is kept back from a call's deadline, so that the caller learns what we waited for.
	responseMargin = 500 * time.Millisecond
)

// notifier wakes the calls that wait on an object's name.
type notifier struct {
	mu sync.Mutex
	// waiters has the name that each channel waits on.
	waiters map[chan struct{}]string
}

func (c *notifier) handler() toolscache.ResourceEventHandler {
	notify := func(obj any) {
		name, _ := toolscache.DeletionHandlingMetaNamespaceKeyFunc(obj) // informers hold only objects
		c.mu.Lock()
		defer c.mu.Unlock()
		for changed, wanted := range c.waiters {
			// Only this sends, under the lock, so an empty channel has room.
			if wanted == name && len(changed) == 0 {
				changed <- struct{}{}
			}
		}
	}
	return toolscache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(_, obj any) { notify(obj) }}
}

func (c *notifier) subscribe(name string) (changed chan struct{}, cancel func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed = make(chan struct{}, 1)
	c.waiters[changed] = name
	return changed, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiters, changed)
	}
}

// waitFor returns obj, or a later version of it, once done accepts that.
func waitFor[T any, P object[T]](ctx context.Context, s *service, obj P, done func(P) bool) (P, error) {
	if done(obj) {
		return obj, nil
	}
	now, err := watch(ctx, s, obj, done)
	if now == nil && err == nil {
		return nil, status.Errorf(codes.Aborted, "%s was deleted meanwhile", kindAndName[T](obj))
	}
	return now, err
}

func waitForDeletion[T any, P object[T]](ctx context.Context, s *service, obj P) error {
	_, err := watch(ctx, s, obj, nil)
	return err
}

// watch follows obj until done accepts it, or until it is gone, which gives nil. A nil done accepts nothing.
func watch[T any, P object[T]](ctx context.Context, s *service, obj P, done func(P) bool) (P, error) {
	changed, cancel := s.notifier.subscribe(obj.GetName())
	defer cancel()
	limit := maxWait
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)-responseMargin)
	}
	timeout := time.After(limit)
	same := func(now P) bool { return now != nil && now.GetUID() == obj.GetUID() }

	// A miss may only mean that the cache lags. For a new object that is the rule, and its event is on the way.
	for checkMiss := done == nil; ; checkMiss = true {
		now, err := getOrNil[T, P](ctx, s.client, obj.GetName())
		if err == nil && !same(now) && checkMiss {
			if now, err = getOrNil[T, P](ctx, s.apiReader, obj.GetName()); err == nil && !same(now) {
				return nil, nil
			}
		}
		if err != nil {
			return nil, err
		}
		if same(now) && now.GetGeneration() >= obj.GetGeneration() {
			if obj = now; done != nil && done(obj) {
				return obj, nil
			}
		}
		select {
		case <-changed:
		case <-timeout:
			return nil, status.Errorf(codes.DeadlineExceeded, "still waiting for %s: %s", kindAndName[T](obj), statusMessage(obj))
		case <-ctx.Done():
			return nil, status.FromContextError(ctx.Err()).Err()
		}
	}
}

func kindAndName[T any](obj client.Object) string {
	return fmt.Sprintf("%s %s", reflect.TypeFor[T]().Name(), obj.GetName())
}

// statusMessage is what an object's status says is in the way.
func statusMessage(obj client.Object) string {
	switch o := obj.(type) {
	case v1alpha1.Object:
		for _, condition := range []string{v1alpha1.Stalled, v1alpha1.Ready} {
			if c := meta.FindStatusCondition(o.Common().Conditions, condition); c != nil && c.Message != "" {
				return c.Message
			}
		}
	case *storagev1.VolumeAttachment:
		for _, cause := range []*storagev1.VolumeError{o.Status.DetachError, o.Status.AttachError} {
			if cause != nil {
				return cause.Message
			}
		}
	}
	return "its agent has not reported yet"
}

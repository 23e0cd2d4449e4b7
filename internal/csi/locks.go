package csi

import (
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Locks lets one call at a time work on a volume. The zero value is ready for use.
type Locks struct {
	keys sync.Map
}

// TryLock takes the key until unlock is called. It fails with Aborted while another call has it.
func (b *Locks) TryLock(key string) (unlock func(), err error) {
	if _, taken := b.keys.LoadOrStore(key, struct{}{}); taken {
		return nil, status.Errorf(codes.Aborted, "another operation on %s is still running", key)
	}
	return func() { b.keys.Delete(key) }, nil
}

// Package transfer sends snapshots to a copy in another pool, and receives them, over TLS or SSH.
package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// Target is where one Replication keeps its copies. Each is named after its source's Dataset.
type Target interface {
	// State returns the Copy of each of the Datasets.
	State(ctx context.Context, datasets []string) (map[string]Copy, error)
	// Receive adds a snapshot to a copy, and then prunes the copy.
	Receive(ctx context.Context, dataset, snapshot string, stream io.Reader) (Receipt, error)
	// Abort discards the part of a stream that a copy has.
	Abort(ctx context.Context, dataset string) error
}

// Copy is what a Target has of one Dataset.
type Copy struct {
	// Path is the full name in ZFS, which it has or would have.
	Path   string `json:"path,omitempty"`
	Exists bool   `json:"exists,omitempty"`
	// Token resumes a stream that was cut.
	Token string `json:"token,omitempty"`
	// Snapshots has the oldest first.
	Snapshots []Snapshot `json:"snapshots,omitempty"`
	// Refusal is set instead of the rest if the Target takes nothing for this Dataset.
	Refusal *Failure `json:"refusal,omitempty"`
}

// Snapshot is a snapshot that a Copy has.
type Snapshot struct {
	Name string `json:"name"`
	GUID string `json:"guid"`
}

// Receipt confirms that a snapshot was received.
type Receipt struct {
	// Pruned names the snapshots that the copy no longer has.
	Pruned []string `json:"pruned,omitempty"`
	// PruneError says why the copy may still have some that have expired.
	PruneError string `json:"unpruned,omitempty"`
}

// Failure is an error with a known cause. It stays the same on its way between agents.
type Failure v1alpha1.Trouble

func (f *Failure) Error() string { return f.Message }

// stalled returns a Failure that needs a person.
func stalled(reason v1alpha1.Reason, format string, args ...any) *Failure {
	return &Failure{Reason: reason, Message: fmt.Sprintf(format, args...), Stalled: true}
}

// transient returns a Failure that a later attempt may not meet.
func transient(reason v1alpha1.Reason, format string, args ...any) *Failure {
	return &Failure{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func hasReason(err error, reason v1alpha1.Reason) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.Reason == reason
}

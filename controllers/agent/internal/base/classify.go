package base

import (
	"errors"
	"os/exec"
	"time"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/host/kernel"
	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/node/trash"
	"github.com/zfs-operator/zfs-operator/internal/serve"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
	"github.com/zfs-operator/zfs-operator/internal/zfs/props"
)

// HostRecheck is how soon to look again at what a person fixes on the host, where no event tells of it.
const HostRecheck = 30 * time.Second

// Classify returns the problem that an error stands for, or nil if it is transient.
func Classify(err error) *outcome.Problem {
	if problem := outcome.AsProblem(err); problem != nil || err == nil {
		return problem
	}
	stall := func(reason v1alpha1.Reason, advice string) *outcome.Problem {
		return outcome.Stall(reason, err.Error()+advice).After(HostRecheck)
	}
	refusal, refused := errors.AsType[*serve.Refusal](err)
	mountpoint, unmountable := errors.AsType[*mounts.Error](err)
	exit, exited := errors.AsType[*host.ExitError](err)
	switch {
	case errors.Is(err, zfs.ErrSuspended):
		return stall(v1alpha1.ReasonPoolSuspended, "; see its ZPool")
	case errors.Is(err, zfs.ErrNotImported), is[*pool.OtherPoolError](err):
		return outcome.Wait(v1alpha1.ReasonPoolNotReady, err.Error()+"; see its ZPool").After(HostRecheck)
	case errors.Is(err, zfs.ErrNoDevice):
		return outcome.Wait(v1alpha1.ReasonDeviceNotReady, err.Error()).After(5 * time.Second)
	case errors.Is(err, zfs.ErrDeviceAway):
		return outcome.Wait(v1alpha1.ReasonDisksUnavailable, err.Error()+"; trying again").After(10 * time.Second)
	case errors.Is(err, zfs.ErrBusy):
		return stall(v1alpha1.ReasonBusy, "; this goes on once nothing uses it").After(10 * time.Second)
	case errors.Is(err, zfs.ErrNoSpace):
		return stall(v1alpha1.ReasonOutOfSpace, "; ask for less, make a zvol sparse, or free space in the pool and its trash")
	case errors.Is(err, host.ErrNoSpace):
		return stall(v1alpha1.ReasonHostDiskFull, "; what is served stays served, and this goes on once the node's own filesystem has room")
	case errors.Is(err, trash.ErrNameTooLong):
		return outcome.Stall(v1alpha1.ReasonInvalidName, err.Error())
	case is[*kernel.LoadError](err):
		return stall(v1alpha1.ReasonZFSUnavailable, "")
	case errors.Is(err, exec.ErrNotFound):
		return stall(v1alpha1.ReasonFailed, "; install it on the node")
	case is[*props.Error](err):
		return outcome.Stall(v1alpha1.ReasonInvalidProperty, err.Error())
	case is[*mounts.LockedError](err):
		return outcome.Wait(v1alpha1.ReasonKeyNotLoaded, err.Error()).After(HostRecheck)
	case unmountable && mountpoint.Taken:
		return stall(v1alpha1.ReasonConflict, "")
	case unmountable, is[*zfs.AltRootError](err):
		return stall(v1alpha1.ReasonBadMountpoint, "")
	case is[*trash.ChildrenError](err):
		return stall(v1alpha1.ReasonHasChildren, "")
	case refused && refusal.Kind == serve.Conflict:
		return stall(v1alpha1.ReasonConflict, "")
	case refused:
		return stall(v1alpha1.ReasonCannotServe, "")
	case exited && exit.Command.Changes:
		// The tool has refused, and its words are the best account of why.
		return stall(v1alpha1.ReasonFailed, "")
	}
	return nil
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// TroubleOf puts an error into the form that an outcome.NodeStatus holds. It is nil for nil.
func TroubleOf(err error) *v1alpha1.Trouble {
	if err == nil {
		return nil
	}
	if problem := Classify(err); problem != nil {
		return &v1alpha1.Trouble{Reason: problem.Reason, Message: outcome.Brief(problem.Message), Stalled: problem.Stalled}
	}
	return &v1alpha1.Trouble{Reason: v1alpha1.ReasonFailed, Message: outcome.Brief(err.Error())}
}

// Package outcome turns the result of a reconciler's pass into conditions, Events and one status write.
package outcome

import (
	"errors"
	"fmt"
	"time"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// Problem is a failure with a known cause. Any other error is transient, and is retried with backoff.
type Problem struct {
	Reason  v1alpha1.Reason
	Message string
	// Stalled says that a person must act.
	Stalled bool
	// Recheck, if set, is when to look again because no watch would tell.
	Recheck time.Duration
}

func (p *Problem) Error() string { return p.Message }

// Stall is a problem that a person must solve.
func Stall(reason v1alpha1.Reason, message string) *Problem {
	return &Problem{Reason: reason, Message: message, Stalled: true}
}

// Wait is a problem that is expected to pass.
func Wait(reason v1alpha1.Reason, message string) *Problem {
	return &Problem{Reason: reason, Message: message}
}

// After asks for another pass after d.
func (p *Problem) After(d time.Duration) *Problem {
	p.Recheck = d
	return p
}

// Paused is the problem of an object that needs a change which its annotation forbids.
func Paused(change string) *Problem {
	return Wait(v1alpha1.ReasonPaused, fmt.Sprintf("%s; remove the annotation %s to go on", change, v1alpha1.PausedAnnotation))
}

// AsProblem returns the Problem in err, if there is one.
func AsProblem(err error) *Problem {
	var p *Problem
	errors.As(err, &p)
	return p
}

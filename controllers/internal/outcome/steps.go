package outcome

import (
	"context"

	"github.com/go-logr/logr"
)

// Step is one part of a pass.
type Step = func(context.Context) error

// InOrder runs steps that build on each other, and stops at the first failure.
func InOrder(ctx context.Context, steps ...Step) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// First returns the first failure, which is the one that a status has room for. It logs the others that have no known cause,
// since a Problem shows in its turn.
func First(ctx context.Context, failures ...error) (first error) {
	for _, err := range failures {
		if first == nil {
			first = err
		} else if err != nil && AsProblem(err) == nil && ctx.Err() == nil {
			logr.FromContextOrDiscard(ctx).Info("a further step has failed", "cause", err.Error())
		}
	}
	return first
}

package transfer

import (
	"context"
	"io"
	"time"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// requestStream is the stream that follows a request. A deadline ends a Read that blocks.
type requestStream struct {
	io.Reader
	setDeadline func(time.Time) error
}

// handleRequest checks that a node may make a request, and carries it out.
func (s *Server) handleRequest(ctx context.Context, node string, req request, stream requestStream) (resp response, err error) {
	if !req.valid() {
		return resp, stalled(v1alpha1.ReasonFailed, "the receiver does not understand the request: run the same version on both nodes")
	}
	target, admit, err := s.authorizer.Open(ctx, node, req.Replication)
	if err != nil {
		return resp, err
	}
	if req.Verb == verbState {
		resp.Copies, err = s.handleState(ctx, req, target, admit)
		return resp, err
	}
	dataset := req.Datasets[0]
	if err := admit(dataset); err != nil {
		return resp, err
	}
	ctx, unlock, err := s.locks.lock(ctx, req.Replication, dataset)
	if err != nil {
		return resp, err
	}
	defer unlock()
	if req.Verb == verbAbort {
		return resp, target.Abort(ctx, dataset)
	}
	defer context.AfterFunc(ctx, func() { _ = stream.setDeadline(time.Now()) })()
	resp.Receipt, err = target.Receive(ctx, dataset, req.Snapshot, stream)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return resp, err
}

// handleState returns the state of the copies. It first ends any receive into them.
func (s *Server) handleState(ctx context.Context, req request, target Target, admit func(string) error) (map[string]Copy, error) {
	copies := map[string]Copy{}
	var admitted []string
	for _, dataset := range req.Datasets {
		if err := admit(dataset); err != nil {
			copies[dataset] = Copy{Refusal: s.describe(err)}
			continue
		}
		// A token is only good once the receive that it is from has ended.
		_, unlock, err := s.locks.lock(ctx, req.Replication, dataset)
		if err != nil {
			return nil, err
		}
		unlock()
		admitted = append(admitted, dataset)
	}
	if len(admitted) == 0 {
		return copies, nil
	}
	found, err := target.State(ctx, admitted)
	for _, dataset := range admitted {
		copies[dataset] = found[dataset]
	}
	return copies, err
}

package controller

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

func missing(field string) error { return invalid("the request has no %s", field) }

// apiError gives an error of the API server its code. A write that failed may still have
// been made, so only an outright rejection is final.
func apiError(err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsInvalid(err):
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return status.Error(codes.Unavailable, err.Error())
}

// isFinal reports whether the sidecars take err to mean that nothing is under way, and so may never call again.
func isFinal(err error) bool {
	switch status.Code(err) {
	case codes.OK, codes.Canceled, codes.DeadlineExceeded, codes.Unavailable, codes.Aborted:
		return false
	}
	return true
}

// stallError passes on an agent's Stalled condition as a final error.
func stallError(stalled *metav1.Condition) error {
	code := codes.FailedPrecondition
	switch v1alpha1.Reason(stalled.Reason) {
	case v1alpha1.ReasonOutOfSpace:
		code = codes.ResourceExhausted
	case v1alpha1.ReasonInvalidProperty, v1alpha1.ReasonInvalidName:
		code = codes.InvalidArgument
	}
	return status.Error(code, stalled.Message)
}

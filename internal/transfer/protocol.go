package transfer

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

const (
	dialTimeout = 10 * time.Second
	// handshakeTimeout covers the handshake and the request.
	handshakeTimeout = 30 * time.Second
	// A receiver gives a sign of life at each heartbeat, and a link is dead after so long a silence.
	heartbeatInterval = 10 * time.Second
	idleTimeout       = 45 * time.Second

	maxRequest  = 256 << 10
	maxResponse = 256 << 20
)

type verb string

const (
	verbState   verb = "state"
	verbReceive verb = "receive"
	verbAbort   verb = "abort"
)

// request is what a sender asks. A connection carries one, as JSON, directly followed by the stream if it has one. The
// receiver writes blank lines while it works, and then one response. It takes paths and retention from the API alone.
type request struct {
	Verb        verb   `json:"verb"`
	Replication string `json:"replication"`
	// Datasets has exactly one, except for verbState.
	Datasets []string `json:"datasets"`
	Snapshot string   `json:"snapshot,omitempty"`
}

type response struct {
	Failure *Failure        `json:"failure,omitempty"`
	Copies  map[string]Copy `json:"copies,omitempty"`
	Receipt Receipt         `json:"receipt,omitzero"`
}

func (req request) valid() bool {
	if !isName(req.Replication) || slices.ContainsFunc(req.Datasets, func(name string) bool { return !isName(name) }) {
		return false
	}
	if req.Verb == verbState {
		return len(req.Datasets) <= v1alpha1.MaxReplicated
	}
	return (req.Verb == verbReceive || req.Verb == verbAbort) && len(req.Datasets) == 1
}

func isName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

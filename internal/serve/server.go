// Package serve holds what the servers of all protocols share.
package serve

import (
	"context"
	"fmt"
)

// Server is what the servers of NFS, SMB, iSCSI and NVMe/TCP have in common. E is one share, target or subsystem.
// Each saves what it serves on the host, under the name of the object that owns it.
type Server[E Export] interface {
	// Check returns nil if the host can serve the protocol, or else a Refusal that says what to install.
	Check(ctx context.Context) error
	// Serve saves an export and puts it in force. Once it returns nil, whoever is no longer admitted has been cut off.
	Serve(ctx context.Context, export E) error
	// Withdraw cuts off the clients of the owner's export, and forgets it. It does nothing if there is none.
	Withdraw(ctx context.Context, owner string) error
	// List returns the saved exports. With an error, it still returns those that it could read.
	List() ([]E, error)
	// Connected returns the clients that the server knows to be using an export.
	Connected(ctx context.Context, export E) ([]string, error)
}

// Export is what a Server serves.
type Export interface{ Ref() Ref }

// Ref says whose an export is, and what it serves.
type Ref struct {
	Owner, Dataset string
	// Serial is what initiators know a zvol by. A share has none.
	Serial string
}

// RefusalKind says what sort of thing a person has to put right.
type RefusalKind string

const (
	// Conflict means that somebody else has the path, name, port or device.
	Conflict RefusalKind = "Conflict"
	// Invalid means that the request cannot be served as it is written.
	Invalid RefusalKind = "Invalid"
	// Unavailable means that the host lacks something, such as a package, a mount or an address.
	Unavailable RefusalKind = "Unavailable"
)

// Refusal is an error that needs a person. Its message names the cause and the fix.
type Refusal struct {
	Kind    RefusalKind
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Refuse returns a *Refusal with a formatted message.
func Refuse(kind RefusalKind, format string, args ...any) error {
	return &Refusal{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

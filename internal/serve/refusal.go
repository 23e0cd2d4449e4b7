// Package serve holds what the servers of all protocols share.
package serve

import "fmt"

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

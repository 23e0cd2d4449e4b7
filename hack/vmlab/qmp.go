package vmlab

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
)

const qmpSocket = "qmp.sock"

// qmp runs one command on the node's QEMU monitor.
func (l *Lab) qmp(ctx context.Context, n Node, command string, arguments json.RawMessage) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", l.nodePath(n, qmpSocket))
	if err != nil {
		return fmt.Errorf("reach the VM of %s: %w", n, err)
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	type request struct {
		Execute   string          `json:"execute"`
		Arguments json.RawMessage `json:"arguments,omitempty"`
	}
	replies := json.NewDecoder(conn)
	for _, r := range []request{{Execute: "qmp_capabilities"}, {command, arguments}} {
		if err := json.NewEncoder(conn).Encode(r); err != nil {
			return err
		}
		if err := awaitReply(replies); err != nil {
			return fmt.Errorf("%s on %s: %w", r.Execute, n, err)
		}
	}
	return nil
}

// awaitReply skips the greeting and events.
func awaitReply(replies *json.Decoder) error {
	for {
		var reply struct {
			Return json.RawMessage
			Error  *struct{ Class, Desc string }
		}
		switch err := replies.Decode(&reply); {
		case err != nil:
			return err
		case reply.Error != nil:
			return fmt.Errorf("%s: %s", reply.Error.Class, reply.Error.Desc)
		case reply.Return != nil:
			return nil
		}
	}
}

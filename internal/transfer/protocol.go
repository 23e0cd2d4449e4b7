package transfer

import (
	"bufio"
	"crypto/tls"
	"net"
	"sync"
	"time"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

const (
	dialPatience = 10 * time.Second
	// greetingPatience covers the handshake and the request.
	greetingPatience = 30 * time.Second
	// A receiver gives a sign of life at each heartbeat, and a link is dead after so long a silence.
	heartbeat = 10 * time.Second
	silence   = 45 * time.Second

	maxRequest = 256 << 10
	maxReply   = 256 << 20
)

type verb string

const (
	verbState   verb = "state"
	verbReceive verb = "receive"
	verbAbort   verb = "abort"
)

// A connection carries one request as JSON, directly followed by the stream if it has one. The receiver
// writes blank lines while it works, and then one reply. It takes paths and retention from the API alone.
type request struct {
	Verb        verb   `json:"verb"`
	Replication string `json:"replication"`
	// Datasets has exactly one, except for verbState.
	Datasets []string `json:"datasets"`
	Snapshot string   `json:"snapshot,omitempty"`
}

type reply struct {
	Failure *Failure        `json:"failure,omitempty"`
	Copies  map[string]Copy `json:"copies,omitempty"`
	Receipt Receipt         `json:"receipt,omitzero"`
}

// watchedConn fails a Read after a silence.
type watchedConn struct {
	net.Conn
	silence time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.silence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// readAheadConn lies under TLS, which by itself makes a system call for each record of 16 KiB.
type readAheadConn struct {
	net.Conn
	ahead *bufio.Reader
}

func readAhead(conn net.Conn) net.Conn {
	return readAheadConn{conn, bufio.NewReaderSize(conn, host.ChunkSize)}
}

func (c readAheadConn) Read(p []byte) (int, error) { return c.ahead.Read(p) }

// gatheringConn does the same for the records of one write.
type gatheringConn struct {
	net.Conn
	// TLS may also write while it reads.
	mu        sync.Mutex
	gathering bool
	records   []byte
}

func (c *gatheringConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.gathering {
		return c.Conn.Write(p)
	}
	c.records = append(c.records, p...)
	return len(p), nil
}

// bulkWriter writes to a TLS connection over a gatheringConn.
type bulkWriter struct {
	*tls.Conn
	under *gatheringConn
}

func (w bulkWriter) Write(p []byte) (int, error) {
	c := w.under
	c.mu.Lock()
	c.gathering, c.records = true, c.records[:0]
	c.mu.Unlock()
	n, err := w.Conn.Write(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gathering = false; err == nil {
		_, err = c.Conn.Write(c.records)
	}
	return n, err
}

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

// A connection carries one request as JSON, directly followed by the stream if it has one. The receiver
// writes blank lines while it works, and then one reply. It takes paths and retention from the API alone.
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

// idleTimeoutConn fails a Read after a silence.
type idleTimeoutConn struct {
	net.Conn
	timeout time.Duration
}

func (c idleTimeoutConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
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

// batchingConn does the same for the records of one write.
type batchingConn struct {
	net.Conn
	// TLS may also write while it reads.
	mu       sync.Mutex
	batching bool
	records  []byte
}

func (c *batchingConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.batching {
		return c.Conn.Write(p)
	}
	c.records = append(c.records, p...)
	return len(p), nil
}

// batchWriter writes to a TLS connection over a gatheringConn.
type batchWriter struct {
	*tls.Conn
	under *batchingConn
}

func (w batchWriter) Write(p []byte) (int, error) {
	c := w.under
	c.mu.Lock()
	c.batching, c.records = true, c.records[:0]
	c.mu.Unlock()
	n, err := w.Conn.Write(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.batching = false; err == nil {
		_, err = c.Conn.Write(c.records)
	}
	return n, err
}

//go:build e2e

package framework

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Workload is a client that writes to the pool over NFS all along, and has left a sample there.
type Workload struct {
	Writer
	sum string
}

// StartWorkload shares a new dataset of the pool, and starts a Workload on it.
func (p Pool) StartWorkload(t *testing.T) Workload {
	t.Helper()
	NeedClient(t)
	file := p.ReadyDataset(t, "load", OpenShare).Mount(t).File()
	// The records get a file of their own, which a long test cannot make reach the sample.
	records := file
	records.Path += "-records"
	return Workload{sum: file.Write(t), Writer: records.StartWriter(t)}
}

// Check reads the sample back while the writer goes on.
func (w Workload) Check(t *testing.T) {
	t.Helper()
	w.advance(t)
	assert.Equal(t, w.sum, Place{On: w.On, Path: strings.TrimSuffix(w.Path, "-records")}.Read(t))
}

// Finish checks the sample and the records, and ends the writer. It also has ZFS verify every block,
// since the client's reads may come from the server's cache.
func (w Workload) Finish(t *testing.T, p Pool) {
	t.Helper()
	w.Check(t)
	w.Writer.Finish(t)
	status := Server.Sh(t, "zpool wait -t resilver,scrub %[1]s; zpool scrub -w %[1]s; zpool status %[1]s", p.Name)
	assert.Contains(t, status, "with 0 errors")
	assert.Contains(t, status, "No known data errors")
}

//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// part is one object of a transient.
type part struct {
	ref, manifest string
	// ready and gone return nil once that is so.
	ready, gone func() error
}

func partOf[T v1alpha1.Object](o Object[T], format string, args ...any) part {
	return part{ref: o.String(), manifest: o.Manifest(fmt.Sprintf(format, args...)), gone: o.CheckGone, ready: func() error {
		obj, err := o.Read()
		if err == nil && (obj.Common().ObservedGeneration != obj.GetGeneration() || !Holds(obj, v1alpha1.Ready) || Holds(obj, v1alpha1.Stalled)) {
			return fmt.Errorf("%s has the status\n%s", o, Describe(obj))
		}
		return err
	}}
}

// transient is something that users create, edit a few times, and delete.
type transient struct {
	kind  string
	edits int
	// parts returns its objects after so many edits.
	parts func(edits int) []part
}

// churn changes objects without waiting, so that the next fault finds the work under way.
type churn struct {
	pool    Pool
	classes []Class
	key     KeySecret
	live    []*transient
	deleted []part
}

// share has a new snapshot after each edit, in place of the last.
func (c *churn) share(*rand.Rand) *transient {
	d := c.pool.DatasetNamed(Unique("share"))
	return &transient{kind: "a share", parts: func(edits int) []part {
		snapshot := Object[*v1alpha1.DatasetSnapshot]{Name: fmt.Sprint(d.Name, "-", edits), Base: "dataset: " + d.Name}
		return []part{
			partOf(d.Object, "deletionPolicy: Delete, properties: {quota: %dM, atime: %s}, %s", 32+edits, []string{"on", "off"}[edits%2], OpenShare),
			partOf(snapshot, "deletionPolicy: Delete"),
		}
	}}
}

// family is an encrypted share and its child, which the share shows after every other edit.
func (c *churn) family(*rand.Rand) *transient {
	d := c.pool.DatasetNamed(Unique("family"))
	child := c.pool.DatasetNamed(d.Name + "-child")
	return &transient{kind: "an encrypted share with a child", parts: func(edits int) []part {
		return []part{
			partOf(d.Object, "deletionPolicy: Delete, %s, nfs: {children: %t, clients: [{network: 192.0.2.0/24}]}", c.key.Field(), edits%2 == 0),
			partOf(child.Object, "deletionPolicy: Delete, path: %s/child", d.Name),
		}
	}}
}

func (c *churn) lun(*rand.Rand) *transient {
	d := c.pool.DatasetNamed(Unique("lun"))
	return &transient{kind: "a LUN", parts: func(edits int) []part {
		return []part{
			partOf(d.Object, "deletionPolicy: Delete, volume: {size: %dMi, sparse: true}", 16+edits),
			partOf(d.ExportNamed(d.Name).Object, "%s", AdmitClient),
		}
	}}
}

// volume grows with each edit, and its pod moves to the other node if the protocol allows.
func (c *churn) volume(r *rand.Rand) *transient {
	cl := c.classes[r.IntN(len(c.classes))].Claim()
	return &transient{kind: "a claim over " + string(cl.Class.Protocol), parts: func(edits int) []part {
		p := Pod{Name: fmt.Sprint(cl.Name, "-", edits), On: []Node{Client, Server}[edits%2], Claims: []Claim{cl}}
		if cl.Class.Protocol == v1alpha1.Local {
			p.On = Server
		}
		return []part{
			{
				ref: cl.String(), manifest: cl.Sized(fmt.Sprint(64+16*edits, "Mi")).Manifest(), ready: p.CheckRunning,
				gone: func() error { return CheckAbsent(cl.Name, &corev1.PersistentVolumeClaim{}) },
			},
			{ref: p.String(), manifest: p.Manifest(), ready: p.CheckRunning, gone: func() error { return CheckAbsent(p.Name, &corev1.Pod{}) }},
		}
	}}
}

// step makes a new transient, and edits or deletes each of the others. It says what it did.
func (c *churn) step(t *testing.T, r *rand.Rand) string {
	t.Helper()
	fresh := []func(*rand.Rand) *transient{c.share, c.family, c.lun, c.volume}[r.IntN(4)](r)
	done, apply := []string{"creating " + fresh.kind}, fresh.parts(0)
	var remove []part
	c.live = slices.DeleteFunc(c.live, func(old *transient) bool {
		before := old.parts(old.edits)
		// Only a bound claim can grow.
		if r.IntN(2) == 0 || before[0].ready() != nil {
			done, remove = append(done, "deleting "+old.kind), append(remove, before...)
			return true
		}
		old.edits++
		after := old.parts(old.edits)
		done, apply = append(done, "editing "+old.kind), append(apply, after...)
		remove = append(remove, slices.DeleteFunc(before, func(p part) bool {
			return slices.ContainsFunc(after, func(kept part) bool { return kept.ref == p.ref })
		})...)
		return false
	})
	c.live = append(c.live, fresh)
	require.NoError(t, TryApply(strings.Join(Mapped(apply, func(p part) string { return p.manifest }), "\n---\n")))
	c.startDeleting(t, remove)
	return strings.Join(done, ", ")
}

func (c *churn) startDeleting(t *testing.T, parts []part) {
	t.Helper()
	if c.deleted = append(c.deleted, parts...); len(parts) > 0 {
		Kubectl(t, append([]string{"delete", "--namespace", Tenant, "--ignore-not-found", "--wait=false"}, Mapped(parts, func(p part) string { return p.ref })...)...)
	}
}

func (c *churn) deleteAll(t *testing.T) {
	t.Helper()
	for _, old := range c.live {
		c.startDeleting(t, old.parts(old.edits))
	}
	c.live = nil
	AwaitVolumes(t, "the transients to go", c.checkSettled)
}

func (c *churn) checkSettled() (err error) {
	for _, tr := range c.live {
		for _, p := range tr.parts(tr.edits) {
			err = errors.Join(err, p.ready())
		}
	}
	c.deleted = slices.DeleteFunc(c.deleted, func(p part) bool {
		left := p.gone()
		err = errors.Join(err, left)
		return left == nil
	})
	return err
}

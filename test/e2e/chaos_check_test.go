//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	crclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// check waits for the fault to settle. What is still wrong when patience ends is a violation.
func (c *chaos) check(t *testing.T) {
	t.Helper()
	settled := Poll(func() error { return errors.Join(checkOurPods(), c.churn.checkSettled()) })
	counts, problems := make([]int64, len(c.writers)), make([]error, len(c.writers))
	var reading sync.WaitGroup
	for i, w := range c.writers {
		reading.Go(func() { counts[i], problems[i] = w.Check() })
	}
	state := Poll(c.checkState)
	reading.Wait()
	problems, c.writes = append(problems, settled, state), 0
	for _, count := range counts {
		c.writes += count
	}
	if now := Fingerprints(t, c.bystanders...); !maps.Equal(now, c.untouched) {
		problems = append(problems, fmt.Errorf("disks outside the pool have changed from %v to %v", c.untouched, now))
	}
	if problems = slices.DeleteFunc(problems, func(err error) bool { return err == nil }); len(problems) > 0 {
		c.violations += len(problems)
		t.Errorf("%v\n%s", errors.Join(problems...), VolumeDiagnosis())
	}
}

func listAll(lists ...crclient.ObjectList) (err error) {
	ctx, cancel := Bounded()
	defer cancel()
	for _, list := range lists {
		err = errors.Join(err, API.List(ctx, list))
	}
	return err
}

func checkOurPods() error {
	var pods corev1.PodList
	err := listAll(&pods)
	for _, p := range pods.Items {
		ready := slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
		if p.Status.Phase == corev1.PodRunning && !ready {
			err = errors.Join(err, fmt.Errorf("pod %s is not ready", p.Name))
		}
	}
	return err
}

// claimed is what the API says.
type claimed struct {
	datasets  v1alpha1.DatasetList
	snapshots v1alpha1.DatasetSnapshotList
	exports   v1alpha1.ZVolExportList
	volumes   corev1.PersistentVolumeList
}

// owners tells of each mark that has an object whether that is still wanted.
func (cl *claimed) owners(p Pool) map[zfs.Owner]bool {
	owners := map[zfs.Owner]bool{zfs.PoolOwner(p.Name): true}
	for _, d := range cl.datasets.Items {
		owners[zfs.DatasetOwner(d.Name)] = d.DeletionTimestamp == nil
	}
	for _, s := range cl.snapshots.Items {
		owners[zfs.SnapshotOwner(s.Name)] = s.DeletionTimestamp == nil
	}
	return owners
}

// held is a dataset or snapshot as ZFS has it.
type held struct {
	name, guid, mounted string
	owner               zfs.Owner
	isParent            bool
	size, reserved      int64
}

// inTrash is false for a snapshot, which needs its object wherever its dataset is.
func (h held) inTrash() bool {
	return strings.HasPrefix(path.Base(h.name), ".trash-") && !strings.Contains(h.name, "@")
}

func holdingsOf(p Pool) (all []held, _ error) {
	out, err := Server.Try("zfs get -Hpr -t all guid,mounted,volsize,refreservation,%s,%s %s", zfs.MarkObject, zfs.MarkParent, p.Name)
	for line := range strings.Lines(out) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		switch name, property, value, local := fields[0], fields[1], fields[2], fields[3] == "local"; {
		case property == "guid":
			all = append(all, held{name: name, guid: value})
		case property == "mounted":
			all[len(all)-1].mounted = value
		case property == "volsize":
			all[len(all)-1].size, _ = strconv.ParseInt(value, 10, 64) // a dash for a filesystem
		case property == "refreservation":
			all[len(all)-1].reserved, _ = strconv.ParseInt(value, 10, 64)
		case property == zfs.MarkObject && local:
			all[len(all)-1].owner = zfs.Owner(value)
		case property == zfs.MarkParent && local:
			all[len(all)-1].isParent = true
		}
	}
	return all, err
}

func (c *chaos) checkState() error {
	var cl claimed
	asked := time.Now()
	if err := listAll(&cl.datasets, &cl.snapshots, &cl.exports, &cl.volumes); err != nil {
		return err
	}
	holdings, err := holdingsOf(c.pool)
	// zfs walks the pool name by name, and can pass over a dataset that moves to the trash meanwhile.
	// None moves twice, so only what two walks lack is gone.
	var earlier []held
	if err == nil && len(c.ledger.missing(holdings)) > 0 {
		earlier = holdings
		holdings, err = holdingsOf(c.pool)
	}
	if err != nil {
		return err
	}
	return errors.Join(
		c.ledger.update(slices.Concat(earlier, holdings), asked, cl.owners(c.pool)),
		cl.checkDatasets(c.pool, c.byHand, holdings), cl.checkServed(c.pool, c.byHand), cl.checkAttached(Server), cl.checkAttached(Client), c.checkPool(holdings),
	)
}

// ledger has, by GUID, all that the pool has been seen to hold.
type ledger map[string]entry

type entry struct {
	held
	// wanted is the last time at which its object is known not to have been deleted.
	wanted time.Time
}

func (l ledger) forget(name string) {
	maps.DeleteFunc(l, func(_ string, e entry) bool { return e.name == name })
}

func (l ledger) missing(holdings []held) ledger {
	rest := maps.Clone(l)
	for _, h := range holdings {
		delete(rest, h.guid)
	}
	return rest
}

// update reports what has gone before its object was deleted and, but for a snapshot, its time in the trash was over.
func (l ledger) update(holdings []held, asked time.Time, owners map[zfs.Owner]bool) (err error) {
	for _, h := range holdings {
		e, known := l[h.guid]
		if e.held = h; !known || owners[h.owner] {
			e.wanted = asked
		}
		// What is first seen in the trash was deleted at a time unknown.
		if !known && h.inTrash() {
			e.wanted = time.Time{}
		}
		l[h.guid] = e
	}
	for guid, e := range l.missing(holdings) {
		switch {
		case !strings.Contains(e.name, "@") && time.Since(e.wanted) < chaosRetention:
			err = errors.Join(err, fmt.Errorf("%w: %s was destroyed before its time", ErrHopeless, e.name))
		case owners[e.owner]:
			err = errors.Join(err, fmt.Errorf("%w: %s was destroyed, and %s is not deleted", ErrHopeless, e.name, e.owner))
		default:
			delete(l, guid)
		}
	}
	return err
}

func (cl *claimed) checkDatasets(p Pool, byHand string, holdings []held) (err error) {
	owners := cl.owners(p)
	for _, h := range holdings {
		if !owners[h.owner] && !h.isParent && h.name != byHand && (!h.inTrash() || h.mounted == "yes") {
			err = errors.Join(err, fmt.Errorf("the dataset %s has leaked", h.name))
		}
	}
	for _, d := range cl.datasets.Items {
		matches := func(h held) bool {
			thick := d.Spec.Volume != nil && !d.Spec.Volume.Sparse
			return h.name == d.Status.ZFSName && h.guid == d.Status.GUID && (h.mounted == "yes") == (d.Status.Mountpoint != "") &&
				h.size == d.Status.VolumeBytes && (!thick || h.reserved >= h.size)
		}
		switch {
		case d.Spec.Pool != p.Name:
		case !Holds(&d, v1alpha1.Ready) || !slices.ContainsFunc(holdings, matches):
			err = errors.Join(err, fmt.Errorf("ZFS does not bear out %s:\n%s", d.Name, Describe(&d)))
		case d.Spec.Claim != nil && !cl.hasVolume(d.Name):
			err = errors.Join(err, fmt.Errorf("the volume %s has leaked", d.Name))
		}
	}
	return err
}

func (cl *claimed) hasVolume(name string) bool {
	return slices.ContainsFunc(cl.volumes.Items, func(pv corev1.PersistentVolume) bool { return pv.Name == name && pv.Status.Phase == corev1.VolumeBound })
}

func (cl *claimed) hasTarget(name string) bool {
	return slices.ContainsFunc(cl.exports.Items, func(e v1alpha1.ZVolExport) bool { return e.Status.Target == name })
}

// checkServed relies on every share and target of the run being for one client.
func (cl *claimed) checkServed(p Pool, byHand string) error {
	out, err := Server.Try(`cut -f1 /var/lib/nfs/etab | grep '^/%s/' | grep -vx /%s | sed 's/$/ 1/'
		for target in %s/iqn.* /sys/kernel/config/nvmet/subsystems/*; do
			[ ! -e "$target" ] || echo "${target##*/} $(ls -d $target/tpgt_*/acls/* $target/allowed_hosts/* 2>/dev/null | wc -l)"
		done`, p.Name, byHand, TargetsDir)
	admitted := map[string]bool{}
	for line := range strings.Lines(out) {
		name, count, _ := strings.Cut(strings.TrimSpace(line), " ")
		if admitted[name] || count != "0" && count != "1" {
			err = errors.Join(err, fmt.Errorf("%w: %s admits two writers", ErrHopeless, name))
		}
		admitted[name] = true
		name = strings.TrimSuffix(name, "/.zfs/snapshot")
		if !cl.hasTarget(name) && !slices.ContainsFunc(cl.datasets.Items, func(d v1alpha1.Dataset) bool { return d.Status.Mountpoint == name }) {
			err = errors.Join(err, fmt.Errorf("the export %s has leaked", name))
		}
	}
	return err
}

var volumeName = regexp.MustCompile(`pvc-[-0-9a-f]{36}`)

func (cl *claimed) checkAttached(n Node) error {
	out, err := n.Try(`cat /proc/mounts; echo ---; cat /sys/class/iscsi_session/*/targetname /sys/class/nvme/*/subsysnqn 2>/dev/null || true`)
	mounts, sessions, _ := strings.Cut(out, "---")
	for _, name := range volumeName.FindAllString(mounts, -1) {
		if !cl.hasVolume(name) {
			err = errors.Join(err, fmt.Errorf("a mount of %s has leaked on %s", name, n))
		}
	}
	for target := range strings.FieldsSeq(sessions) {
		if !cl.hasTarget(target) {
			err = errors.Join(err, fmt.Errorf("a session with %s has leaked on %s", target, n))
		}
	}
	return err
}

// checkPool wants the pool whole again, in its status and in ZFS.
func (c *chaos) checkPool(holdings []held) error {
	obj, err := c.pool.Read()
	if err != nil {
		return err
	}
	status, err := Server.Try("zpool status -g %s", c.pool.Name)
	members := v1alpha1.Members(obj.Status.Vdevs)
	trash := slices.DeleteFunc(slices.Clone(holdings), func(h held) bool { return !h.inTrash() })
	agrees := IsSettled(obj) && len(members) == len(c.members) && int(obj.Status.Trash.Count) == len(trash) &&
		HasAll(status, "state: "+obj.Status.Health, "No known data errors")
	for _, m := range members {
		agrees = agrees && regexp.MustCompile(m.GUID+` +`+m.State).MatchString(status)
	}
	if err == nil && !agrees {
		return fmt.Errorf("ZFS has %d in the trash and says\n%s\nand the status is\n%s", len(trash), status, Describe(obj))
	}
	return err
}

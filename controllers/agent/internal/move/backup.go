package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/copies"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/link"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/layout/capacity"
	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/transfer"
	"github.com/zfs-operator/zfs-operator/internal/transfer/backup"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// damageRecheck is how long a backup that is damaged is left alone, since each attempt reads it again.
const damageRecheck = time.Hour

// fetching is the purpose of the one task that talks to a bucket, and not to a peer.
const fetching = "fetch"

// FetchBackup brings the backup that a new Dataset's spec names into a container, from where it arrives as if it had moved.
// Its error says how far that is.
func (m *Mover) FetchBackup(ctx context.Context, p Pass, heir pool.Heir) error {
	j := m.job(p.Object)
	f := fetch{place: placeOf(m.Agent, p.Object, p.ZPool), obj: p.Object.DeepCopy(), heir: heir, progress: &j.progress}
	t := j.task
	if t == nil || t.running() || !backup.IsDamage(t.err) || time.Since(t.ended) > damageRecheck {
		t = j.await(ctx, p.Pass, &run{Mover: m}, fetching, time.Second, func(ctx context.Context, _ *task) error {
			return inTurn(ctx, m.fetches, func() error { return f.run(ctx) })
		})
	}
	if t != nil && t.err != nil {
		trouble := link.TroubleOf(t.err)
		return &outcome.Problem{Reason: trouble.Reason, Message: trouble.Message, Stalled: trouble.Stalled}
	}
	if t != nil {
		// The next pass finds the mark.
		return zfs.ErrChanging
	}
	message := "restoring its backup"
	if size := j.progress.Size.Load(); size > 0 {
		message += fmt.Sprintf(": %d%% of %s", 100*j.progress.Sent.Load()/size, capacity.Format(size))
	}
	return outcome.Wait(v1alpha1.ReasonRestoring, message)
}

// fetch is one attempt, which goes on after the streams that earlier ones have received.
type fetch struct {
	place
	obj      *v1alpha1.Dataset
	heir     pool.Heir
	progress *transfer.Progress
}

func (f fetch) run(ctx context.Context) error {
	source := f.obj.Spec.Source.Backup
	bucket, err := copies.OpenBucket(ctx, f.Agent, source.BackupLocation)
	if err != nil {
		return err
	}
	defer bucket.Close()
	name := cmp.Or(source.Dataset, f.obj.Name)
	r, err := bucket.Read(ctx, name, cmp.Or(source.At, &metav1.Time{}).Time)
	if err != nil {
		return err
	}
	container, lineages, err := f.prepare(ctx, r)
	if err != nil {
		return err
	}
	f.progress.Sent.Store(0)
	f.progress.Size.Store(r.Bytes())
	top := copyIn(container)
	for _, m := range r.Members {
		if err := f.receive(ctx, r, m, top+m.Path, lineages[top+m.Path]); err != nil {
			return err
		}
	}
	edit := f.heir.Edit(top, name)
	if err := f.pool.TakeOver(ctx, top, func(d *zfs.Dataset, record *zfs.Record) {
		*record = pool.WithNewIdentity(r.Member(d.Name[len(top):]).Record)
		edit(d, record)
	}); err != nil {
		return err
	}
	if d, err := f.pool.ReadExisting(ctx, top); err != nil {
		return err
	} else if d.EncryptionRoot == container.Name {
		if err := f.pool.OwnKey(ctx, d, f.keys); err != nil {
			return err
		}
	}
	_, err = f.pool.SetProperties(ctx, container, zfs.Properties{zfs.MarkArrived: r.Members[0].GUID})
	return err
}

func cannotRestore(reason v1alpha1.Reason, format string, args ...any) error {
	return outcome.Stall(reason, fmt.Sprintf(format, args...))
}

// prepare checks that the backup can be served, and returns a container that has nothing but a part of it.
func (f fetch) prepare(ctx context.Context, r *backup.Reader) (*zfs.Dataset, map[string]*zfs.Lineage, error) {
	if err := f.checkFits(ctx, r); err != nil {
		return nil, nil, err
	}
	container, err := f.container(ctx)
	var lineages map[string]*zfs.Lineage
	if container != nil {
		if _, _, err = f.pool.AbortReceives(ctx, container.Name); err == nil {
			lineages, err = f.Node.ZFS.ReadTree(ctx, container.Name)
		}
		if delete(lineages, container.Name); err == nil && !isPartOf(r, copyIn(container), lineages) {
			lineages, err = nil, f.putAway(ctx, container, pool.Retirement{Owner: zfs.DatasetOwner(f.dataset), From: f.path(), To: f.obj.Spec.Pool, Retention: new(time.Duration)})
		}
	}
	if err == nil && len(lineages) == 0 {
		err = f.checkRoom(ctx, r)
	}
	if err != nil {
		return nil, nil, err
	}
	var encryptAs *v1alpha1.Dataset
	if f.obj.Spec.Encryption != nil && !r.Members[0].Raw {
		encryptAs = f.obj
	}
	if container, err = f.ensureContainer(ctx, encryptAs); err != nil {
		return nil, nil, err
	}
	return container, lineages, f.pool.Unlock(ctx, []*zfs.Dataset{container}, f.keys)
}

func isPartOf(r *backup.Reader, top string, lineages map[string]*zfs.Lineage) bool {
	for name, l := range lineages {
		if member := name[len(top):]; r.Member(member) == nil || received(r.Streams(member), l) == 0 {
			return false
		}
	}
	return true
}

// received counts the streams that a dataset has. It may be nil.
func received(streams []backup.Stream, l *zfs.Lineage) int {
	return slices.IndexFunc(streams, func(s backup.Stream) bool { return l != nil && s.GUID == l.Last().GUID }) + 1
}

func (f fetch) checkFits(ctx context.Context, r *backup.Reader) error {
	top := r.Members[0]
	if top.Volume == nil && f.obj.Spec.Volume != nil {
		return cannotRestore(v1alpha1.ReasonWrongType, "the backup is of a filesystem: apply this Dataset anew without spec.volume")
	} else if top.Volume != nil && f.obj.Spec.Volume == nil {
		return cannotRestore(v1alpha1.ReasonWrongType, "the backup is of a zvol: apply this Dataset anew with spec.volume.size %d", top.Volume.Bytes)
	}
	for _, m := range r.Members {
		secret := m.Record.KeySecret
		if secret == top.Record.KeySecret {
			secret = cmp.Or(f.heir.KeySecret, secret)
		}
		if !m.Raw {
			continue
		} else if secret == "" {
			return cannotRestore(v1alpha1.ReasonKeyNotLoaded, "%s was encrypted, and no Secret is on record for its key: name one in spec.encryption", m.Record.Path)
		} else if _, err := f.keys(ctx, secret); err != nil {
			return cannotRestore(v1alpha1.ReasonKeyNotLoaded, "%s was encrypted, and its key is needed: %v", m.Record.Path, err)
		}
	}
	return nil
}

func (f fetch) checkRoom(ctx context.Context, r *backup.Reader) error {
	parent, err := f.parent(ctx)
	if err == nil {
		parent, err = f.pool.Reload(ctx, parent)
	}
	if err != nil {
		return err
	}
	var needed int64
	for _, m := range r.Members {
		if needed += m.UsedBytes; m.Volume != nil && !m.Volume.Sparse {
			needed += m.Volume.Bytes
		}
	}
	if needed > parent.Available {
		return cannotRestore(v1alpha1.ReasonOutOfSpace, "the backup needs %s, and %s has %s available: free space, or choose another pool",
			capacity.Format(needed), parent.Name, capacity.Format(parent.Available))
	}
	return nil
}

// receive adds the streams that one dataset lacks. It keeps only the newest snapshot, so that it needs no more room than the data had.
func (f fetch) receive(ctx context.Context, r *backup.Reader, m backup.Member, name string, have *zfs.Lineage) error {
	streams := r.Streams(m.Path)
	for i, s := range streams {
		if i >= received(streams, have) {
			if err := f.receiveOne(ctx, r, s, name); err != nil {
				return err
			}
		} else {
			f.progress.Sent.Add(s.Bytes)
		}
		if i > 0 && i+1 >= received(streams, have) {
			if err := f.Node.ZFS.DestroySnapshots(ctx, name, []string{streams[i-1].Snapshot}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f fetch) receiveOne(ctx context.Context, r *backup.Reader, s backup.Stream, name string) error {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	stream, sink := io.Pipe()
	read := make(chan error, 1)
	go func() {
		err := r.Read(reading, s, sink)
		read <- err
		sink.CloseWithError(err)
	}()
	_, whole, err := zfs.ReadStreamHeader(transfer.Counted(stream, f.progress))
	if err == nil {
		err = f.Node.ZFS.Receive(ctx, name, s.Snapshot, whole)
	}
	stop()
	stream.Close()
	// What the bucket has to say explains a stream that ends early.
	if failure, ok := errors.AsType[*transfer.Failure](<-read); ok && err != nil {
		return failure
	}
	return err
}

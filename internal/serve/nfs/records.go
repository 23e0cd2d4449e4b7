package nfs

import (
	"slices"
	"sync"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// records are the saved exports, read once and then kept in memory. It has a lock of its own,
// so that looking one up never waits for exportfs.
type records struct {
	store host.Store[Export]
	own   string // the path of our exports file

	mu      sync.Mutex
	byOwner map[string]Export
	// sidelined has the owners whose exports are out of force for now.
	sidelined map[string]bool
	// changed has those whose records nobody has yet tried to put in force.
	changed map[string]bool
	file    *string // what render makes of byOwner, until that changes
	damage  error   // about the records that could not be read
}

// load must come before the other methods.
func (r *records) load() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byOwner != nil {
		return nil
	}
	// Our file stands in for a lost or damaged record, or the first Serve would cut off every other export.
	recovered, err := (&serve.ParsedFile[[]Export]{Path: r.own, Parse: parseOwn}).Read()
	if err != nil {
		return err
	}
	var saved []Export
	saved, r.damage = r.store.List()
	r.byOwner, r.sidelined, r.changed = map[string]Export{}, map[string]bool{}, map[string]bool{}
	paths := map[string]bool{}
	for _, e := range slices.Concat(saved, recovered) {
		_, known := r.byOwner[e.Owner]
		if e, err := e.normalized(); err == nil && !known && !paths[e.Path] {
			r.byOwner[e.Owner], paths[e.Path] = e, true
		}
	}
	return nil
}

func (r *records) get(owner string) (Export, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, ok := r.byOwner[owner]
	e.Clients = slices.Clone(e.Clients)
	return e, ok
}

func (r *records) matching(match func(Export) bool) []Export {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.matchingLocked(match)
}

func (r *records) matchingLocked(match func(Export) bool) (exports []Export) {
	for _, e := range r.byOwner {
		if match(e) {
			exports = append(exports, e)
		}
	}
	return exports
}

func every(Export) bool { return true }

// inForce is matching, with no clients for the exports that are sidelined.
func (r *records) inForce(match func(Export) bool) []Export {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.inForceLocked(match)
}

func (r *records) inForceLocked(match func(Export) bool) []Export {
	exports := r.matchingLocked(match)
	for i, e := range exports {
		if r.sidelined[e.Owner] {
			exports[i].Clients = nil
		}
	}
	return exports
}

// takeChanged is inForce for the records of others that have changed since it was last called.
func (r *records) takeChanged(except string) []Export {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer clear(r.changed)
	if delete(r.changed, except); len(r.changed) == 0 {
		return nil
	}
	return r.inForceLocked(func(e Export) bool { return r.changed[e.Owner] })
}

func (r *records) sideline(owner string, aside bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sidelined[owner] != aside {
		r.sidelined[owner], r.file = aside, nil
	}
}

func (r *records) put(e Export) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.byOwner[e.Owner]
	if err := r.store.Put(serve.RecordKey(e.Owner), e); err != nil {
		return err
	}
	if old.Path != e.Path || old.FSID != e.FSID || old.Dataset != e.Dataset || !slices.Equal(old.Clients, e.Clients) {
		r.byOwner[e.Owner], r.changed[e.Owner], r.file = e, true, nil
	}
	return nil
}

// conflict refuses an export whose path or fsid another owner has.
func (r *records) conflict(e Export) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, other := range r.byOwner {
		switch {
		case other.Owner == e.Owner:
		case other.Path == e.Path:
			return serve.Refuse(serve.Conflict, "%s already exports %s: remove one of the two shares", other.Owner, e.Path)
		case other.FSID == e.FSID:
			return serve.Refuse(serve.Conflict, "%s already uses the fsid %s, and clients would mix up the two: remove one of the two shares",
				other.Owner, e.FSID)
		}
	}
	return nil
}

func (r *records) delete(owner string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.store.Delete(serve.RecordKey(owner)); err != nil {
		return err
	}
	if _, ok := r.byOwner[owner]; ok {
		delete(r.byOwner, owner)
		delete(r.sidelined, owner)
		r.file = nil
	}
	return nil
}

func (r *records) rendered() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file == nil {
		r.file = new(render(r.inForceLocked(every)))
	}
	return *r.file
}

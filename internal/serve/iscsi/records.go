package iscsi

import (
	"sync"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// record is a saved target.
type record struct {
	Target
	// Withdrawn is set while the target is torn down, so that a reboot does not bring it back.
	Withdrawn bool `json:"withdrawn,omitempty"`
}

// records are the saved targets, with their claims in memory. Calls for one owner must not overlap.
type records struct {
	store host.Store[record]

	mu     sync.Mutex
	claims map[string]claim
}

// put saves a target, unless another owner has saved one with its name, serial or zvol.
func (r *records) put(t Target) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.claims == nil {
		r.claims = map[string]claim{}
		// A damaged record must not stop the other owners. If its target is live, configfs still guards it.
		saved, _ := r.list()
		for _, other := range saved {
			r.claims[other.Owner] = other.claim()
		}
	}
	wanted := t.claim()
	if r.claims[t.Owner] != wanted {
		for owner, other := range r.claims {
			if err := wanted.against(other); err != nil && owner != t.Owner {
				return err
			}
		}
	}
	if err := r.store.Put(serve.RecordKey(t.Owner), record{Target: t}); err != nil {
		return err
	}
	r.claims[t.Owner] = wanted
	return nil
}

func (r *records) get(owner string) (*record, error) { return r.store.Get(serve.RecordKey(owner)) }

func (r *records) list() ([]Target, error) {
	saved, err := r.store.List()
	var targets []Target
	for _, one := range saved {
		if !one.Withdrawn {
			targets = append(targets, one.Target)
		}
	}
	return targets, err
}

func (r *records) markWithdrawn(owner string) error {
	saved, err := r.get(owner)
	if err != nil {
		return r.delete(owner) // it is damaged, and nothing in it is needed
	} else if saved == nil {
		return nil
	}
	saved.Withdrawn, saved.Initiators, saved.CHAP = true, nil, nil
	return r.store.Put(serve.RecordKey(owner), *saved)
}

func (r *records) delete(owner string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.store.Delete(serve.RecordKey(owner)); err != nil {
		return err
	}
	delete(r.claims, owner)
	return nil
}

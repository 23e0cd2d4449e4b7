package serve

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"sync"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// Record is what a server saves of one owner's target.
type Record[R any] interface {
	Export
	// Retired returns the record for while its target is torn down: it admits nobody, and is not Active.
	Retired() R
	Active() bool
	// SameClaim reports whether the two records would meet the same conflicts.
	SameClaim(R) bool
	// Against refuses the record if it needs what another owner's has.
	Against(R) error
}

// Records are a server's saved targets. Calls for one owner must not overlap.
type Records[R Record[R]] struct {
	Store host.Store[R]

	mu     sync.Mutex
	claims map[string]R
}

func (r *Records[R]) load() {
	if r.claims != nil {
		return
	}
	r.claims = map[string]R{}
	// A damaged record must not stop the other owners. If its target is live, configfs still guards it.
	saved, _ := r.active()
	for _, one := range saved {
		r.claims[one.Ref().Owner] = one
	}
}

// Put saves a record, unless it conflicts with another owner's. The caller must not change it afterwards.
func (r *Records[R]) Put(record R) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.load()
	owner := record.Ref().Owner
	if old, known := r.claims[owner]; record.Active() && (!known || !record.SameClaim(old)) {
		for holder, other := range r.claims {
			if err := record.Against(other); err != nil && holder != owner {
				return err
			}
		}
	}
	if err := r.Store.Put(RecordKey(owner), record); err != nil {
		return err
	}
	r.claims[owner] = record
	return nil
}

// Get returns the owner's record, or nil.
func (r *Records[R]) Get(owner string) (*R, error) { return r.Store.Get(RecordKey(owner)) }

// active reads the records that are not retired. With an error, it still returns those that it could read.
func (r *Records[R]) active() ([]R, error) {
	saved, err := r.Store.List()
	return slices.DeleteFunc(saved, func(one R) bool { return !one.Active() }), err
}

// Claims returns the records that Put checks against, from memory.
func (r *Records[R]) Claims() []R {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.load()
	return slices.Collect(maps.Values(r.claims))
}

// Retire is the first step of a withdrawal: after it, a reboot does not bring the target back.
func (r *Records[R]) Retire(owner string) error {
	saved, err := r.Get(owner)
	if err != nil {
		return r.Delete(owner) // it is damaged, and nothing in it is needed
	} else if saved == nil {
		return nil
	}
	return r.Put((*saved).Retired())
}

// Delete drops the owner's record, if there is one.
func (r *Records[R]) Delete(owner string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.Store.Delete(RecordKey(owner)); err != nil {
		return err
	}
	delete(r.claims, owner)
	return nil
}

// The longest is a kind and an object's name.
var ownerPattern = regexp.MustCompile(`^[!-~]{1,280}$`)

// CheckOwner refuses an owner's name that cannot be kept as one word.
func CheckOwner(owner string) error {
	if !ownerPattern.MatchString(owner) {
		return Refuse(Invalid, "%q cannot name an owner: use 1 to 280 ASCII characters without spaces", owner)
	}
	return nil
}

// RecordKey is the key of an owner's record in a host.Store. It never leads out of the store's directory.
func RecordKey(owner string) string { return url.PathEscape(owner) }

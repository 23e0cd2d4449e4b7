package dataset

import (
	"strings"
	"sync"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// family keeps a dataset from being made below one that is on its way to the trash, which would take it along.
type family struct {
	mu    sync.Mutex
	steps map[*step]struct{}
}

// step is a dataset that is being made, or is leaving for the trash.
type step struct {
	name    string
	leaving bool
}

func (s *step) carriesOff(other *step) bool {
	return s.leaving && !other.leaving && strings.HasPrefix(other.name, s.name+"/")
}

// begin fails with ErrChanging while a step that is at odds with this one has not ended.
func (f *family) begin(s step) (end func(), _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for other := range f.steps {
		if s.carriesOff(other) || other.carriesOff(&s) {
			return nil, zfs.ErrChanging
		}
	}
	if f.steps == nil {
		f.steps = map[*step]struct{}{}
	}
	f.steps[&s] = struct{}{}
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.steps, &s)
	}, nil
}

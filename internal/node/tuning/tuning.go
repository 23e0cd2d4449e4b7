// Package tuning sets the ARC's limits and the other parameters of the ZFS module, and puts them back.
package tuning

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// Settings are what a node is tuned to. A limit of 0 is left to the host.
type Settings struct {
	ARCMin int64 `json:"arcMin,omitempty"`
	ARCMax int64 `json:"arcMax,omitempty"`
	// Parameters has names in lower case, and values as they were typed.
	Parameters map[string]string `json:"parameters,omitempty"`
}

// InvalidError is a setting that this module cannot take.
type InvalidError struct{ Message string }

func (e *InvalidError) Error() string { return e.Message }

func invalid(format string, args ...any) error { return &InvalidError{fmt.Sprintf(format, args...)} }

// ErrWouldChange means that Apply would change something. Only a dry run returns it.
var ErrWouldChange = errors.New("the ZFS module's parameters differ from the spec")

// record is what the host keeps.
type record struct {
	// Applied is set again at boot. A setting that was refused has its last good value here.
	Applied Settings `json:"applied"`
	// Before has the values that were replaced during the boot with this id.
	Before map[string]original `json:"before,omitempty"`
	Boot   string              `json:"boot"`
}

type original struct {
	Value string `json:"value"`
	// Limit is the ARC limit that was in force, which a value of 0 does not bring back.
	Limit int64 `json:"limit,omitempty"`
}

const recordKey = "tuning"

// Tuner tunes a loaded ZFS module. Its calls must not overlap.
type Tuner struct {
	root  string
	write func(path, value string) error
	store host.Store[record]
}

// New returns the Tuner of the machine that the process runs on, with its record in dir.
func New(dir string) *Tuner { return NewAt("/", dir, host.WriteKernelFile) }

// NewAt returns a Tuner for the /sys and /proc under root, which it changes through write.
func NewAt(root, dir string, write func(path, value string) error) *Tuner {
	return &Tuner{root: root, write: write, store: host.Store[record]{Dir: dir}}
}

// Apply sets what differs, reads it back, and puts back what is no longer wanted.
// A bad setting is among the joined errors, and holds up no other.
func (t *Tuner) Apply(want Settings) error { return t.run(want, false) }

// DryRun is a dry run of Apply: it changes nothing, and fails wherever Apply would write.
func (t *Tuner) DryRun(want Settings) error { return t.run(want, true) }

// Saved returns what was last applied, and whether that is anything.
func (t *Tuner) Saved() (Settings, bool, error) {
	r, err := t.store.Get(recordKey)
	if r == nil {
		return Settings{}, false, err
	}
	return r.Applied, r.Applied.isSet(), nil
}

func (s Settings) isSet() bool { return s.ARCMin != 0 || s.ARCMax != 0 || len(s.Parameters) > 0 }

// pass is one comparison of the module with the settings.
type pass struct {
	*Tuner
	record
	dryRun bool
}

func (t *Tuner) run(want Settings, dryRun bool) error {
	saved, err := t.store.Get(recordKey)
	if err = host.IgnoreDamaged(err); err != nil || saved == nil && !want.isSet() {
		return err
	}
	boot, err := t.read("proc/sys/kernel/random/boot_id")
	if err != nil {
		return err
	}
	p := &pass{Tuner: t, dryRun: dryRun, record: record{Boot: boot, Before: map[string]original{}}}
	parameters := map[string]string{}
	if saved != nil {
		p.Applied = saved.Applied
		maps.Copy(parameters, saved.Applied.Parameters)
		if saved.Boot == boot {
			maps.Copy(p.Before, saved.Before)
		}
	}
	p.Applied.Parameters = parameters

	errs := []error{p.limitARC(want.ARCMin, want.ARCMax)}
	for _, name := range slices.Sorted(maps.Keys(want.Parameters)) {
		errs = append(errs, p.setParameter(name, want.Parameters[name]))
	}
	maps.DeleteFunc(parameters, func(name, _ string) bool { _, wanted := want.Parameters[name]; return !wanted })
	for _, name := range slices.Sorted(maps.Keys(p.Before)) {
		if _, wanted := want.Parameters[name]; !wanted && name != arcMin && name != arcMax {
			errs = append(errs, p.restore(name))
		}
	}
	return errors.Join(append(errs, p.save())...)
}

func (p *pass) save() error {
	switch {
	case p.dryRun:
		return nil
	case !p.Applied.isSet() && len(p.Before) == 0:
		return p.store.Delete(recordKey)
	}
	return p.store.Put(recordKey, p.record)
}

func (t *Tuner) read(path string) (string, error) {
	data, err := os.ReadFile(filepath.Join(t.root, path))
	return strings.TrimSpace(string(data)), err
}

// change writes a parameter. It first saves the original value, so that a crash cannot lose it.
func (p *pass) change(name, value string, was original) error {
	if p.dryRun {
		return ErrWouldChange
	}
	if _, known := p.Before[name]; !known {
		p.Before[name] = was
		if err := p.save(); err != nil {
			return err
		}
	}
	return p.write(filepath.Join(p.root, parametersDir, name), value)
}

// restore gives a parameter its original value again, if it was changed.
func (p *pass) restore(name string) error {
	was, changed := p.Before[name]
	if !changed {
		return nil
	}
	if err := p.change(name, was.Value, was); err != nil {
		return err
	}
	delete(p.Before, name)
	return nil
}

package znode

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/node/tuning"
)

// tune needs the module to be loaded.
func (p pass) tune() error {
	want, err := settings(p.znode.Spec)
	if err != nil {
		return outcome.Stall(v1alpha1.ReasonInvalidParameter, err.Error())
	}
	if v1alpha1.IsPaused(p.znode) {
		err = p.Node.Tuning.DryRun(want)
	} else {
		err = p.Node.Tuning.Apply(want)
	}
	if errors.Is(err, tuning.ErrWouldChange) {
		return outcome.Paused(tuning.ErrWouldChange.Error())
	} else if _, refused := errors.AsType[*tuning.InvalidError](err); refused {
		return outcome.Stall(v1alpha1.ReasonInvalidParameter, strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return err
}

func settings(spec v1alpha1.ZNodeSpec) (s tuning.Settings, err error) {
	if s.ARCMin, err = spec.ARC.Min.Bytes(); err != nil {
		return s, fmt.Errorf("spec.arc.min: %w", err)
	}
	if s.ARCMax, err = spec.ARC.Max.Bytes(); err != nil {
		return s, fmt.Errorf("spec.arc.max: %w", err)
	}
	s.Parameters = map[string]string{}
	for _, typed := range slices.Sorted(maps.Keys(spec.ModuleParameters)) {
		// modprobe takes a dash for an underscore too.
		name := strings.ReplaceAll(strings.ToLower(typed), "-", "_")
		if _, twice := s.Parameters[name]; twice {
			return s, fmt.Errorf("module parameter %.70s is given twice: remove one", name)
		}
		if s.Parameters[name], err = spec.ModuleParameters[typed].Text(); err != nil {
			return s, fmt.Errorf("module parameter %.70s: %w", typed, err)
		}
	}
	return s, nil
}

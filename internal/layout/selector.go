package layout

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/disks"
)

// Selector matches the disks for which all of its set fields hold.
type Selector struct {
	// Model, Vendor and Bay are globs.
	Model, Vendor, Bay string
	MinSize, MaxSize   int64
	Rotational         *bool
	Transport          string
}

func parseSelector(s v1alpha1.DiskSelector) (*Selector, error) {
	sel := Selector{Model: s.Model, Vendor: s.Vendor, Bay: s.Bay, Rotational: s.Rotational, Transport: s.Transport}
	for _, glob := range []string{s.Model, s.Vendor, s.Bay} {
		if _, err := path.Match(foldGlob(glob), ""); err != nil {
			return nil, fmt.Errorf(`%q is not a valid glob: close each [ with ], or write \[ for the character itself`, glob)
		}
	}
	var err error
	if sel.MinSize, err = s.MinSize.Bytes(); err != nil {
		return nil, fmt.Errorf("minSize: %w", err)
	}
	if sel.MaxSize, err = s.MaxSize.Bytes(); err != nil {
		return nil, fmt.Errorf("maxSize: %w", err)
	}
	switch {
	case s.MaxSize != "" && sel.MaxSize <= 0:
		return nil, fmt.Errorf("no disk fits a maxSize of %s: raise it or leave it out", s.MaxSize)
	case sel.MaxSize > 0 && sel.MinSize > sel.MaxSize:
		return nil, fmt.Errorf("minSize %s is more than maxSize %s, so no disk can match", s.MinSize, s.MaxSize)
	case sel.MinSize < 0 || sel == Selector{}:
		return nil, errors.New("the selector would match every disk: give a model, vendor, bay, minSize, maxSize, rotational or transport")
	}
	return &sel, nil
}

// Matches reports whether a disk fits, whatever its state. A loop device never does.
func (s *Selector) Matches(d *disks.Disk) bool {
	return !d.Loop &&
		matchGlob(s.Model, d.Model) && matchGlob(s.Vendor, d.Vendor) && matchGlob(s.Bay, d.Bay) &&
		d.Size >= s.MinSize && (s.MaxSize == 0 || d.Size <= s.MaxSize) &&
		(s.Rotational == nil || *s.Rotational == d.Rotational) &&
		(s.Transport == "" || strings.EqualFold(s.Transport, d.Transport))
}

// matchGlob matches in any letter case. It never matches a missing value, so that bay: "*" leaves out the disks that
// are in no bay.
func matchGlob(glob, value string) bool {
	if glob == "" {
		return true
	}
	matched, err := path.Match(foldGlob(glob), foldGlob(value))
	return err == nil && matched && value != ""
}

// foldGlob lowers the case and hides slashes, which models can have and * would not cross.
func foldGlob(s string) string { return strings.ReplaceAll(strings.ToLower(s), "/", "\x00") }

// String lists the set fields, in words that complete "disks with".
func (s *Selector) String() string {
	var terms []string
	for _, field := range [][2]string{{"model", s.Model}, {"vendor", s.Vendor}, {"bay", s.Bay}, {"transport", s.Transport}} {
		if field[1] != "" {
			terms = append(terms, field[0]+" "+field[1])
		}
	}
	if s.MinSize > 0 {
		terms = append(terms, "minSize "+quantity(s.MinSize))
	}
	if s.MaxSize > 0 {
		terms = append(terms, "maxSize "+quantity(s.MaxSize))
	}
	if s.Rotational != nil {
		terms = append(terms, fmt.Sprint("rotational ", *s.Rotational))
	}
	return strings.Join(terms, ", ")
}

// quantity writes a size exactly, in the units that make it shortest.
func quantity(bytes int64) string {
	decimal, binary := resource.NewQuantity(bytes, resource.DecimalSI).String(), resource.NewQuantity(bytes, resource.BinarySI).String()
	if len(binary) < len(decimal) {
		return binary
	}
	return decimal
}

// atLeast narrows a selector to disks of this size or more.
func (s *Selector) atLeast(size int64) *Selector {
	narrower := *s
	narrower.MinSize = max(s.MinSize, size)
	return &narrower
}

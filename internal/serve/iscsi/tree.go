package iscsi

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"github.com/go-logr/logr"
)

// tree edits configfs for one call. Each edit does nothing if its result is already there.
// After the first failure every method does nothing, so a sequence of steps stops there and needs one check of err.
type tree struct {
	m   machine
	log logr.Logger
	err error
}

func newTree(ctx context.Context, m machine) *tree {
	return &tree{m: m, log: logr.FromContextOrDiscard(ctx)}
}

func (t *tree) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *tree) failUnlessAbsent(err error) {
	if !errors.Is(err, fs.ErrNotExist) {
		t.fail(err)
	}
}

func (t *tree) exists(name string) bool { return t.err == nil && t.m.exists(name) }

// list returns the full names of what a directory holds. One that is absent holds nothing.
func (t *tree) list(dir string) []string {
	if t.err != nil {
		return nil
	}
	names, err := t.m.list(dir)
	t.failUnlessAbsent(err)
	for i, name := range names {
		names[i] = path.Join(dir, name)
	}
	return names
}

// get returns an attribute, or "" if it is absent.
func (t *tree) get(dir, attribute string) string {
	if t.err != nil {
		return ""
	}
	value, err := t.m.read(path.Join(dir, attribute))
	t.failUnlessAbsent(err)
	return value
}

// linkIn returns the link in the directory of a LUN or of a mapped LUN, and where it leads. Both are "" if there is none.
func (t *tree) linkIn(dir string) (name, to string) {
	for _, name := range t.list(dir) {
		if path.Base(name) == "statistics" {
			continue
		}
		to, err := t.m.readLink(name)
		if err == nil {
			return name, to
		}
		t.failUnlessAbsent(err)
	}
	return "", ""
}

// change logs the name only, as a value may be a secret.
func (t *tree) change(verb, name string, do func() error) {
	if t.err == nil {
		t.err = do()
		t.log.V(1).Info("changed configfs", "verb", verb, "name", name, "ok", t.err == nil)
	}
}

// write is for an attribute that does not read back as it is written. The others use set.
func (t *tree) write(dir, attribute, value string) {
	name := path.Join(dir, attribute)
	t.change("write", name, func() error { return t.m.write(name, value) })
}

func (t *tree) set(dir, attribute, value string) {
	if t.get(dir, attribute) != value {
		t.write(dir, attribute, value)
	}
}

func (t *tree) mkdir(name string) {
	if !t.exists(name) {
		t.change("mkdir", name, func() error { return t.m.mkdir(name) })
	}
}

func (t *tree) remove(name string) {
	if t.exists(name) {
		t.change("remove", name, func() error { return t.m.remove(name) })
	}
}

// makeLUN makes the directory of a LUN or of a mapped LUN, with its link.
func (t *tree) makeLUN(dir, to string) {
	t.mkdir(dir)
	if link, _ := t.linkIn(dir); link == "" {
		name := path.Join(dir, "zfs-operator")
		t.change("link", name, func() error { return t.m.link(name, to) })
	}
}

func (t *tree) removeLUN(dir string) {
	if link, _ := t.linkIn(dir); link != "" {
		t.remove(link)
	}
	t.remove(dir)
}

func digit(on bool) string {
	if on {
		return "1"
	}
	return "0"
}

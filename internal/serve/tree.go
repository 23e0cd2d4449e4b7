package serve

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"github.com/go-logr/logr"
)

// Tree edits configfs for one call. Each edit does nothing if its result is already there.
// After the first failure every method does nothing, so a sequence of steps stops there and needs one check of Err.
type Tree struct {
	m   Machine
	log logr.Logger
	Err error
}

// NewTree returns a Tree that logs to the context's logger.
func NewTree(ctx context.Context, m Machine) *Tree {
	return &Tree{m: m, log: logr.FromContextOrDiscard(ctx)}
}

// Fail stops the sequence, unless err is nil.
func (t *Tree) Fail(err error) {
	if t.Err == nil {
		t.Err = err
	}
}

func (t *Tree) failUnlessAbsent(err error) {
	if !errors.Is(err, fs.ErrNotExist) {
		t.Fail(err)
	}
}

func (t *Tree) Exists(name string) bool { return t.Err == nil && t.m.Exists(name) }

// List returns the full names of what a directory holds. One that is absent holds nothing.
func (t *Tree) List(dir string) []string {
	if t.Err != nil {
		return nil
	}
	names, err := t.m.List(dir)
	t.failUnlessAbsent(err)
	for i, name := range names {
		names[i] = path.Join(dir, name)
	}
	return names
}

// Get returns an attribute, or "" if it is absent.
func (t *Tree) Get(dir, attribute string) string {
	if t.Err != nil {
		return ""
	}
	value, err := t.m.Read(path.Join(dir, attribute))
	t.failUnlessAbsent(err)
	return value
}

// change logs the name only, as a value may be a secret.
func (t *Tree) change(verb, name string, do func() error) {
	if t.Err == nil {
		t.Err = do()
		t.log.V(1).Info("changed configfs", "verb", verb, "name", name, "ok", t.Err == nil)
	}
}

// Write is for an attribute that does not read back as it is written. The others use Set.
func (t *Tree) Write(dir, attribute, value string) {
	name := path.Join(dir, attribute)
	t.change("write", name, func() error { return t.m.Write(name, value) })
}

func (t *Tree) Set(dir, attribute, value string) {
	if t.Get(dir, attribute) != value {
		t.Write(dir, attribute, value)
	}
}

func (t *Tree) Mkdir(name string) {
	if !t.Exists(name) {
		t.change("mkdir", name, func() error { return t.m.Mkdir(name) })
	}
}

func (t *Tree) Remove(name string) {
	if t.Exists(name) {
		t.change("remove", name, func() error { return t.m.Remove(name) })
	}
}

func (t *Tree) Link(name, to string) {
	if !t.Exists(name) {
		t.change("link", name, func() error { return t.m.Link(name, to) })
	}
}

// ReadLink returns where a link leads, or "" if it is absent.
func (t *Tree) ReadLink(name string) string {
	if t.Err != nil {
		return ""
	}
	to, err := t.m.ReadLink(name)
	if err != nil {
		t.failUnlessAbsent(err)
		return ""
	}
	return to
}

package iscsi

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// tree edits LIO's part of configfs.
type tree struct{ *serve.Tree }

func newTree(ctx context.Context, m serve.Machine) *tree { return &tree{serve.NewTree(ctx, m)} }

func (t *tree) listWithPrefix(dir, prefix string) []string {
	return slices.DeleteFunc(t.List(dir), func(name string) bool { return !strings.HasPrefix(path.Base(name), prefix) })
}

// linkIn returns the link in the directory of a LUN or of a mapped LUN, and where it leads. Both are "" if there is none.
func (t *tree) linkIn(dir string) (name, to string) {
	for _, name := range t.List(dir) {
		if path.Base(name) == "statistics" {
			continue
		}
		if to := t.ReadLink(name); to != "" {
			return name, to
		}
	}
	return "", ""
}

// makeLUN makes the directory of a LUN or of a mapped LUN, with its link.
func (t *tree) makeLUN(dir, to string) {
	t.Mkdir(dir)
	if link, _ := t.linkIn(dir); link == "" {
		t.Link(path.Join(dir, "zfs-operator"), to)
	}
}

func (t *tree) removeLUN(dir string) {
	if link, _ := t.linkIn(dir); link != "" {
		t.Remove(link)
	}
	t.Remove(dir)
}

func digit(on bool) string {
	if on {
		return "1"
	}
	return "0"
}

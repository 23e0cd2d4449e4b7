package layout

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/disks"
)

// differences puts into words the vdevs, of the spec and of the pool, that are left without a partner.
func differences(wants []*wanted, vdevs []*present) []string {
	missing := slices.DeleteFunc(slices.Clone(wants), func(w *wanted) bool { return w.partner != nil })
	var found []string
	add := func(text string) {
		if !slices.Contains(found, text) {
			found = append(found, text)
		}
	}
	// inPool counts each group's vdevs in the pool, unlike ones included.
	inPool := map[*Group]int{}
	var surplus []*present
	for _, p := range vdevs {
		if p.partner != nil {
			inPool[p.partner.group]++
		} else if i := p.nearest(missing); i >= 0 {
			for _, text := range p.unlike(missing[i]) {
				add(text)
			}
			inPool[missing[i].group]++
			missing = slices.Delete(missing, i, i+1)
		} else {
			inPool[p.home]++
			surplus = append(surplus, p)
		}
	}

	miscounted := func(g *Group) string {
		return fmt.Sprintf("group %s has %s in the spec and %d in the pool", g.Name, counted(g.Count, "vdev"), inPool[g])
	}
	for _, w := range missing {
		add(miscounted(w.group))
	}
	for _, p := range surplus {
		if p.home != nil {
			add(miscounted(p.home))
		} else {
			add(fmt.Sprintf("the pool has a %s vdev (%s) that no group describes", p.Role, p.describe()))
		}
	}
	return found
}

// nearest picks the vdev of the spec that was most likely meant to be this one, or -1.
func (p *present) nearest(missing []*wanted) int {
	best, bestScore := -1, -1
	for i, w := range missing {
		if p.home != w.group && (p.home != nil || p.Role != w.group.Role) {
			continue
		}
		score := 2 * p.shared(w)
		if p.hasShapeOf(w.group) {
			score++
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	return best
}

func (p *present) unlike(w *wanted) []string {
	g := w.group
	switch {
	case p.Role != g.Role:
		return []string{fmt.Sprintf("group %s has role %s in the spec and %s in the pool", g.Name, g.Role, p.Role)}
	case p.Type != g.Type:
		return []string{fmt.Sprintf("group %s has type %s in the spec and %s in the pool", g.Name, g.Type, p.Type)}
	case len(p.Slots) != g.Width:
		return []string{fmt.Sprintf("group %s has width %d in the spec and %d in the pool", g.Name, g.Width, len(p.Slots))}
	}
	var found []string
	for _, s := range p.strangers(w) {
		text := fmt.Sprintf("group %s names %s where the pool has %s", g.Name, s.name.text, s.member)
		if errors.Is(s.name.err, disks.ErrUnstableName) {
			text += fmt.Sprintf(" (%v)", s.name.err)
		}
		found = append(found, text)
	}
	if len(found) == 0 {
		found = append(found, fmt.Sprintf("group %s does not describe the vdev (%s), which has a device that the spec names elsewhere", g.Name, p.describe()))
	}
	return found
}

func (p *present) describe() string {
	names := make([]string, len(p.slots))
	for i, s := range p.slots {
		names[i] = s.name
	}
	return fmt.Sprintf("%s of %s", p.Type, few(names, ", "))
}

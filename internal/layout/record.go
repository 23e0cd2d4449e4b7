package layout

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
)

// Record is what a pool remembers of its spec, so that members are known by GUID whatever becomes of their names.
type Record struct {
	// Groups has each vdev's group, by the vdev's GUID.
	Groups map[string]string
	// names has the name that the spec gives each member. Both are hashed, so that 512 fit into one property.
	names map[string]string
}

const hashLength = 6

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:])[:hashLength]
}

// memberKey returns a leaf's key in the record. It includes the role, because a spare keeps its GUID when it becomes a
// member for good.
func memberKey(role Role, l *Leaf) string { return hash(string(role) + " " + l.GUID) }

func nameKey(role Role, name string) string { return hash(string(role) + " " + strings.ToLower(name)) }

// ParseRecord reads what Format wrote.
func ParseRecord(groups, names string) Record {
	r := Record{Groups: map[string]string{}, names: map[string]string{}}
	for part := range strings.FieldsSeq(groups) {
		group, guids, _ := strings.Cut(part, "=")
		for guid := range strings.SplitSeq(guids, ",") {
			r.Groups[guid] = group
		}
	}
	for pair := range strings.FieldsSeq(names) {
		if len(pair) == 2*hashLength {
			r.names[pair[:hashLength]] = pair[hashLength:]
		}
	}
	return r
}

// Format writes the groups like "data=1,2 spares=3", and the names as pairs of hashes.
func (r Record) Format() (groups, names string) {
	members := map[string][]string{}
	for _, guid := range slices.Sorted(maps.Keys(r.Groups)) {
		members[r.Groups[guid]] = append(members[r.Groups[guid]], guid)
	}
	var parts, pairs []string
	for _, group := range slices.Sorted(maps.Keys(members)) {
		parts = append(parts, group+"="+strings.Join(members[group], ","))
	}
	for _, key := range slices.Sorted(maps.Keys(r.names)) {
		pairs = append(pairs, key+r.names[key])
	}
	return strings.Join(parts, " "), strings.Join(pairs, " ")
}

// groupOf returns the name of a vdev's group, or "". It also tries the leaves, since a single disk that gets a mirror
// or a replacement hands its place to a new GUID.
func (r Record) groupOf(e *ExistingVdev) string {
	if group := r.Groups[e.GUID]; group != "" {
		return group
	}
	for _, l := range e.leaves() {
		if group := r.Groups[l.GUID]; group != "" && !l.Spare {
			return group
		}
	}
	return ""
}

func (r Record) nameOf(role Role, s Slot) string {
	for _, l := range s.withoutSpares() {
		if name := r.names[memberKey(role, l)]; name != "" {
			return name
		}
	}
	return ""
}

package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/zfs-operator/zfs-operator/internal/cli/ui"
)

// fieldChange is the edit of one field. It lacks From for a field that is added, and To for one that is dropped.
type fieldChange struct {
	Field string `json:"field"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

func (c fieldChange) String() string {
	switch {
	case c.From == "":
		return ui.Good("+ " + c.Field + ": " + c.To)
	case c.To == "":
		return ui.Bad("- " + c.Field + ": " + c.From)
	}
	return ui.Warn("~ " + c.Field + ": " + c.From + " → " + c.To)
}

// compareFields lists the differences between two values as JSON decodes them.
func compareFields(name string, before, after any) (changes []fieldChange) {
	from, to := map[string]string{}, map[string]string{}
	flatten(name, before, from)
	flatten(name, after, to)
	all := maps.Clone(from)
	maps.Copy(all, to)
	for _, field := range slices.SortedFunc(maps.Keys(all), compareNames) {
		if from[field] != to[field] {
			changes = append(changes, fieldChange{field, from[field], to[field]})
		}
	}
	return changes
}

func flatten(field string, value any, into map[string]string) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		// An empty selector means something.
		if len(value) == 0 {
			into[field] = "{}"
		}
		for key, item := range value {
			flatten(field+"."+key, item, into)
		}
	case []any:
		for i, item := range value {
			flatten(field+"["+itemKey(i, item)+"]", item, into)
		}
	case string:
		if into[field] = value; value == "" {
			into[field] = `""`
		}
	default:
		into[field] = fmt.Sprint(value)
	}
}

// itemKey names an item of a keyed list by its key, so that dropping one does not change all that follow.
func itemKey(index int, item any) string {
	fields, _ := item.(map[string]any)
	for _, key := range []string{"name", "network"} {
		if name, ok := fields[key].(string); ok {
			return name
		}
	}
	return strconv.Itoa(index)
}

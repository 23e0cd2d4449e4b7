package v1alpha1_test

import (
	"fmt"
	"slices"
	"strings"
)

func setOf(selector, template string) manifest {
	return manifest{kind: "ZPoolSet", spec: "nodeSelector: {" + selector + "}, template: {" + template + "}"}
}

func setWith(template string) manifest { return setOf("matchLabels: {role: brick}", template) }

func setSelecting(selector string) manifest { return setOf(selector, "spec: {vdevs: ["+dataGroup+"]}") }

func poolSet(fields string) manifest {
	return setWith("spec: {vdevs: [" + dataGroup + "], " + fields + "}")
}

func templateKeysRule(field string) rule {
	build := func(entry string) manifest {
		return setWith("spec: {vdevs: [" + dataGroup + "]}, metadata: {" + field + ": {" + entry + "}}")
	}
	return rule{
		field: "spec.template.metadata." + field, message: "keys under zfs-operator.io/",
		accepted: each(build, "%s: a", "tier", "example.com/tier"),
		rejected: each(build, "zfs-operator.io/%s: a", "node", "approve"),
	}
}

func numbered(count int, format string) string {
	var items []string
	for i := range count {
		items = append(items, fmt.Sprintf(format, i))
	}
	return strings.Join(items, ", ")
}

var setRules = []rule{
	{
		message:  "a set's name has at most 63",
		accepted: []manifest{poolSet("").named(strings.Repeat("a", 63))},
		rejected: []manifest{poolSet("").named(strings.Repeat("a", 64))},
	}, {
		message:  "ZFS does not allow this name for a pool",
		accepted: []manifest{poolSet("").named("logs"), poolSet("poolName: tank").named("mirrors")},
		rejected: each(poolSet("").named, "%s", "mirrors", "log", "1tank"),
	}, {
		message: "poolName is immutable", old: poolSet(""),
		accepted: []manifest{poolSet("poolName: tank")},
		rejected: []manifest{poolSet("poolName: other")},
	}, {
		field: "spec.nodeSelector", message: "an empty nodeSelector would match every node",
		accepted: each(setSelecting, "%s", "matchLabels: {a: b}", "matchExpressions: [{key: a, operator: Exists}]"),
		rejected: each(setSelecting, "%s", "", "matchLabels: {}", "matchLabels: {}, matchExpressions: []"),
	}, {
		field: "spec.nodeSelector", message: "a nodeSelector has at most 32",
		accepted: each(setSelecting, "matchLabels: {%s}", numbered(32, "a%d: b")),
		rejected: each(setSelecting, "%s", "matchLabels: {"+numbered(33, "a%d: b")+"}", "matchExpressions: ["+numbered(33, "{key: a%d, operator: Exists}")+"]"),
	}, {
		field: "spec.template.spec", message: "give the template its vdevs",
		accepted: []manifest{poolSet("")},
		rejected: []manifest{setWith("spec: {}")},
	}, {
		field: "spec.template.spec", message: "encryption is chosen when", old: poolSet(encrypted),
		accepted: []manifest{poolSet("encryption: {secretName: new, previousSecretName: key}")},
		rejected: []manifest{poolSet("")},
	},
	templateKeysRule("labels"),
	templateKeysRule("annotations"),
}

// withTemplateRules adds the ZPoolSet, whose template is put to each test of a ZPool's settings.
func withTemplateRules(byKind map[string][]rule) map[string][]rule {
	inTemplates := func(pools ...manifest) (sets []manifest) {
		for _, p := range pools {
			sets = append(sets, setWith("spec: {"+strings.TrimPrefix(p.spec, "nodeName: storage-1, ")+"}"))
		}
		return sets
	}
	all := slices.Clone(setRules)
	for _, r := range byKind["ZPool"] {
		ofOnePool := slices.ContainsFunc(slices.Concat(r.accepted, r.rejected), func(m manifest) bool { return strings.Contains(m.spec, "import:") })
		if ofOnePool || r.field == "" || r.field == "spec.nodeName" {
			continue
		}
		r.field, r.accepted, r.rejected = "spec.template."+r.field, inTemplates(r.accepted...), inTemplates(r.rejected...)
		if r.old != (manifest{}) {
			r.old = inTemplates(r.old)[0]
		}
		all = append(all, r)
	}
	byKind["ZPoolSet"] = all
	return byKind
}

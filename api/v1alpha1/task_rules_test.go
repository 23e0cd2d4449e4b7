package v1alpha1_test

var task = spec("ZTask")

var taskRules = []rule{
	objectNameRule("spec.pool", task, "action: Scrub, pool: %s"),
	objectNameRule("spec.nodeName", task, "action: Wipe, disk: a, nodeName: %s"),
	objectNameRule("spec.dataset", task, "action: Rebalance, dataset: %s"),
	{
		field: "spec.action", message: "action is one of",
		accepted: each(task, "pool: tank, action: %s",
			"Scrub", "scrub", "PauseScrub", "TRIM", "Clear", "Upgrade", "Export", "Import", "EmptyTrash", "Destroy"),
		rejected: each(task, "pool: tank, action: %s", "Srub", "Blink", `""`),
	}, {
		field: "spec", message: "a task runs once", old: task("action: Clear, pool: tank"),
		accepted: []manifest{task("pool: tank, action: Clear")},
		rejected: each(task, "%s", "action: Destroy, pool: tank", "action: Clear, pool: other", "action: Clear, pool: tank, disk: a"),
	}, {
		field: "spec", message: "give a pool",
		accepted: []manifest{task("action: Scrub, pool: tank")},
		rejected: each(task, "%s", "action: Scrub", "action: Wipe, nodeName: a, disk: a, pool: tank", "action: Rebalance, dataset: a, pool: tank"),
	}, {
		field: "spec", message: "Wipe needs a nodeName",
		accepted: each(task, "%s", "action: wipe, nodeName: a, disk: e0s3", "action: Inspect, pool: a", "action: Locate, nodeName: a, disk: a"),
		rejected: each(task, "%s", "action: Wipe, disk: a", "action: Inspect", "action: Inspect, pool: a, nodeName: a", "action: Scrub, pool: tank, nodeName: a"),
	}, {
		field: "spec", message: "Rebalance and Rollback need a dataset",
		accepted: []manifest{task("action: Rebalance, dataset: media")},
		rejected: each(task, "%s", "action: Rebalance", "action: Destroy, pool: tank, dataset: media"),
	}, {
		field: "spec", message: "Offline, Online, Replace, KeepSpare, Locate and Wipe need a disk",
		accepted: each(task, "pool: tank, disk: a, action: %s", "Offline", "Online", "KeepSpare", "Clear"),
		rejected: each(task, "pool: tank, action: %s", "Offline", "Replace, newDisk: a", "Destroy, disk: a"),
	}, {
		field: "spec", message: "Replace needs a newDisk",
		accepted: []manifest{task("action: Replace, pool: tank, disk: a, newDisk: b")},
		rejected: each(task, "pool: tank, disk: a, action: %s", "Replace", "Online, newDisk: b"),
	},
}

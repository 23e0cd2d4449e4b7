package v1alpha1_test

var arcRules = []rule{
	sizeRule("spec.arc.min", znode, "arc: {min: %s}"),
	sizeRule("spec.arc.max", znode, "arc: {max: %s}"),
}

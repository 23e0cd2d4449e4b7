package v1alpha1_test

const encrypted = "encryption: {secretName: key}"

// encryptionRules are those of a kind whose field takeover names data that exists.
func encryptionRules(build func(string) manifest, takeover string) []rule {
	return []rule{
		objectNameRule("spec.encryption.secretName", build, "encryption: {secretName: %s}"),
		objectNameRule("spec.encryption.previousSecretName", build, "encryption: {secretName: key, previousSecretName: %s}"),
		{
			field: "spec.encryption", message: "previousSecretName names another Secret",
			accepted: []manifest{build("encryption: {secretName: new, previousSecretName: old}")},
			rejected: []manifest{build("encryption: {secretName: key, previousSecretName: key}")},
		}, {
			field: "spec", message: "encryption is chosen when", old: build(""),
			accepted: []manifest{build(encrypted + ", " + takeover)},
			rejected: []manifest{build(encrypted)},
		}, {
			field: "spec", message: "encryption is chosen when", old: build(encrypted),
			accepted: []manifest{build("encryption: {secretName: new, previousSecretName: key}"), build(takeover)},
			rejected: []manifest{build("")},
		},
	}
}

var poolEncryptionRules = encryptionRules(pool, `import: {guid: "1"}`)

var datasetEncryptionRules = append(encryptionRules(dataset, "adopt: true"), rule{
	field: "spec", message: "encryption is chosen when", old: dataset(encrypted),
	accepted: []manifest{dataset(encrypted + ", adopt: false")},
	rejected: []manifest{dataset("adopt: false")},
}, rule{
	field: "spec", message: "a clone shares the key",
	accepted: []manifest{dataset(cloned), dataset(encrypted)},
	rejected: []manifest{dataset(cloned + ", " + encrypted)},
})

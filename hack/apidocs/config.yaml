# For crd-ref-docs, which hack/generate runs with the template beside this file.
processor:
  ignoreTypes: ["List$"]
  ignoreFields: ["TypeMeta$", "^metadata$"]
render:
  kubernetesVersion: "1.34"

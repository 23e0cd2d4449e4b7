apiVersion: zfs-operator.io/v1alpha1
kind: ZPoolSet
metadata:
  creationTimestamp: "2026-12-26T10:10:49Z"
  generation: 1
  name: e2e-set-ejd4f
  resourceVersion: "3768"
  uid: 82626a9c-bc77-4083-8769-4f4ad384f998
spec:
  nodeSelector:
    matchLabels:
      e2e.test/watched: nothing
  template:
    spec:
      vdevs:
      - name: data
        selector:
          model: NONE
        type: stripe
status:
  observedGeneration: -1

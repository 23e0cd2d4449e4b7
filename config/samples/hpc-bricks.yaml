# Every node with the label gets two encrypted pools, each of eleven disks and a spare, named by their bays.
# Hardware of each node: 24 x 12000138625024 B, in the bays e0s0 to e0s23.
# Create the Secret brick-key, with the key passphrase, in the operator's namespace.
apiVersion: zfs-operator.io/v1alpha1
kind: ZPoolSet
metadata:
  name: loc5
spec:
  nodeSelector:
    matchLabels: {example.com/role: brick}
  template:
    spec:
      poolName: loc5
      vdevs:
        - name: data
          type: raidz2
          width: 11
          devices: [e0s0, e0s1, e0s2, e0s3, e0s4, e0s5, e0s6, e0s7, e0s8, e0s9, e0s10]
        - name: spares
          role: spare
          devices: [e0s11]
      encryption: {secretName: brick-key}
      scrub: {schedule: "0 2 1 * *"}
---
apiVersion: zfs-operator.io/v1alpha1
kind: ZPoolSet
metadata:
  name: loc6
spec:
  nodeSelector:
    matchLabels: {example.com/role: brick}
  template:
    spec:
      poolName: loc6
      vdevs:
        - name: data
          type: raidz2
          width: 11
          devices: [e0s12, e0s13, e0s14, e0s15, e0s16, e0s17, e0s18, e0s19, e0s20, e0s21, e0s22]
        - name: spares
          role: spare
          devices: [e0s23]
      encryption: {secretName: brick-key}
      scrub: {schedule: "0 2 15 * *"}

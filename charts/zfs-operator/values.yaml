image:
  # No image is published: build one with `make image` and name it here.
  repository: zfs-operator
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# Such as [{name: registry-login}].
imagePullSecrets: []

agent:
  # On the node's loopback address, for the kubelet's probes.
  healthPort: 9731
  # The time between passes when no event causes one, such as 5m. Empty leaves the agent's default.
  resync: ""
  verbose: false
  # No memory limit: zfs and zpool count against it, and must not be killed half-way.
  resources:
    requests:
      cpu: 20m
      memory: 96Mi
  # A storage node needs its agent whatever it is tainted with.
  tolerations:
    - operator: Exists
  priorityClassName: system-node-critical
  podAnnotations: {}

manager:
  # One is the leader; others stand by.
  replicas: 1
  resources:
    requests:
      cpu: 10m
      memory: 48Mi
    limits:
      memory: 512Mi
  nodeSelector:
    kubernetes.io/os: linux
  affinity: {}
  tolerations: []
  priorityClassName: system-cluster-critical
  podAnnotations: {}

# Every value but localPV and those that need the Prometheus Operator, set to something other than its default.
image: {repository: registry.example.com/zfs-operator, tag: "7", pullPolicy: Always}
imagePullSecrets: [{name: login}]
agent:
  healthPort: 9999
  replicationPort: 9997
  resync: 10m
  maxDatasets: 2000000
  verbose: true
  resources: {limits: {memory: 1Gi}}
  tolerations: [{key: agent, operator: Exists}]
  priorityClassName: ""
  podAnnotations: {owner: agent}
manager:
  replicas: 2
  resources: {limits: {memory: 1Gi}}
  nodeSelector: {role: control}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector: {matchLabels: {app.kubernetes.io/component: manager}}
  tolerations: [{key: manager, operator: Exists}]
  priorityClassName: ""
  podAnnotations: {owner: manager}
metrics:
  agentPort: 9996
  dashboard: {enabled: true, labels: {team: storage}}
kubeletDir: /var/lib/k0s/kubelet/
csiNode:
  healthPort: 9998
  resources: {limits: {memory: 1Gi}}
  nodeSelector: {role: work}
  tolerations: [{key: csi-node, operator: Exists}]
  priorityClassName: ""
  podAnnotations: {owner: csi-node}
sidecars:
  provisioner: {image: "registry.example.com/provisioner:7", resources: {limits: {memory: 2Gi}}}
  resizer: {image: "registry.example.com/resizer:7", resources: {limits: {memory: 2Gi}}}
  snapshotter: {image: "registry.example.com/snapshotter:7", resources: {limits: {memory: 2Gi}}}
  registrar: {image: "registry.example.com/registrar:7", resources: {limits: {memory: 2Gi}}}

# Every value, set to something other than its default.
image: {repository: registry.example.com/zfs-operator, tag: "7", pullPolicy: Always}
imagePullSecrets: [{name: login}]
agent:
  healthPort: 9999
  resync: 10m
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

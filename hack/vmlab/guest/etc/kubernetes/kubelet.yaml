apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509: {clientCAFile: /etc/kubernetes/ca.crt}
tlsCertFile: /etc/kubernetes/kubelet.pem
tlsPrivateKeyFile: /etc/kubernetes/kubelet.pem
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failSwapOn: false
# A collected image could not be pulled again.
imageGCHighThresholdPercent: 100
# A volume is mounted only once a status update has listed it.
nodeStatusUpdateFrequency: 2s
# The rest turns down periodic work, which is costly under emulation.
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: {}
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
containerLogMonitorInterval: 5m
volumeStatsAggPeriod: 10m

localPV:
  - {name: plain, pool: tank, nodeName: storage-1}
  - name: tuned
    pool: fast
    poolName: Fast_1
    nodeName: storage-2
    path: k8s/openebs
    properties: {quota: 500G, atime: off, copies: 2}
    parameters: {fstype: xfs, thinprovision: "yes"}
    reclaimPolicy: Retain

# The kubelet mounts a pod's inline nfs volume from the node's address, which the server takes for an attached node's.
# This refuses one that is a claim's volume, or a directory from which those can be reached.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: zfs-operator-claims
  labels:
    app.kubernetes.io/name: zfs-operator
spec:
  # Or no pod could be made while the CRDs are missing.
  failurePolicy: Ignore
  paramKind: {apiVersion: zfs-operator.io/v1alpha1, kind: ZNode}
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
  matchConditions:
    - name: inline-nfs
      expression: object.spec.?volumes.orValue([]).exists(v, has(v.nfs))
  variables:
    - name: directories
      expression: params.?status.?claimDirectories.orValue([]).map(d, d + '/')
    # Any name may lead to this node, so the path decides. Many servers have the path /, so for that the server does.
    - name: paths
      expression: >-
        object.spec.volumes.filter(v, has(v.nfs)).map(v, {
        'server': v.nfs.server.lowerAscii().replace('[', '').replace(']', ''),
        'path': v.nfs.path.split('/').filter(name, name != '' && name != '.').map(name, '/' + name).join() + '/'
        }).filter(m,
        m.server in params.?status.?addresses.orValue([]) || m.server.split('.')[0] == params.metadata.name.split('.')[0] ||
        !isIP(m.server) && m.path != '/'
        ).map(m, m.path)
  validations:
    - expression: >-
        !variables.paths.exists(path, variables.directories.exists(d,
        path.contains('/../') || d.startsWith(path) || path.startsWith(d) && path.substring(size(d)).matches('^([^/]*_[0-9a-f]{8}|pvc-[-0-9a-f]{36})/')))
      reason: Forbidden
      messageExpression: >-
        'an inline nfs volume must not lead to the claims in ' + variables.directories.join(', ') + ' on ' + params.metadata.name + ': mount a share, or use a claim'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: zfs-operator-claims
  labels:
    app.kubernetes.io/name: zfs-operator
spec:
  policyName: zfs-operator-claims
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]

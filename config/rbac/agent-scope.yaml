# All agents share one account, and RBAC cannot limit it to one node's objects. A pod's token names its node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: zfs-operator-agent-scope
  labels:
    app.kubernetes.io/name: zfs-operator
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [zfs-operator.io]
        apiVersions: ["*"]
        resources: [znodes, znodes/status, zpools, zpools/status, datasets, datasets/status, datasetsnapshots, datasetsnapshots/status,
          zvolexports, zvolexports/status, ztasks, ztasks/status]
        operations: [CREATE, UPDATE]
      - apiGroups: [storage.k8s.io]
        apiVersions: [v1]
        resources: [volumeattachments, volumeattachments/status]
        operations: [UPDATE]
      - apiGroups: [coordination.k8s.io]
        apiVersions: [v1]
        resources: [leases]
        operations: [CREATE, UPDATE]
  matchConditions:
    # In any namespace, so that the policy still holds when kustomize moves the account.
    - name: agent
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:zfs-operator-agent$')
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: lease
      expression: request.resource.resource == 'leases'
    # The manager believes a Lease's label. On other objects it is the manager who writes it.
    - name: label
      expression: >-
        (variables.lease || oldObject == null ? object : oldObject).metadata.?labels[?'zfs-operator.io/node'].orValue('')
    # A name that is too long for a label ends in a hash, which CEL cannot compute.
    - name: labelled
      expression: >-
        size(variables.node) <= 63 ? variables.label == variables.node : variables.label.startsWith(variables.node.substring(0, 46) + '_')
  validations:
    - expression: >-
        variables.node != '' && (request.resource.resource == 'znodes' ? object.metadata.name == variables.node :
        variables.labelled && (!variables.lease || object.metadata.name == 'agent-' + variables.node))
      reason: Forbidden
      message: an agent may write only its own node's objects, with the token of its pod
    - expression: >-
        oldObject == null || variables.lease ||
        object.?spec == oldObject.?spec &&
        object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({}) &&
        object.metadata.?annotations.orValue({}) == oldObject.metadata.?annotations.orValue({}) &&
        object.metadata.?ownerReferences.orValue([]) == oldObject.metadata.?ownerReferences.orValue([]) &&
        object.metadata.?finalizers.orValue([]).filter(f, f != 'zfs-operator.io/agent') ==
        oldObject.metadata.?finalizers.orValue([]).filter(f, f != 'zfs-operator.io/agent')
      reason: Forbidden
      message: an agent may change only the status and the finalizer zfs-operator.io/agent
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: zfs-operator-agent-scope
  labels:
    app.kubernetes.io/name: zfs-operator
    app.kubernetes.io/component: agent
spec:
  policyName: zfs-operator-agent-scope
  validationActions: [Deny]

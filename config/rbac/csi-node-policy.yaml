# Every node holds csi-node's token, and RBAC cannot limit a patch to one field.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: zfs-operator-csi-node
  labels:
    app.kubernetes.io/name: zfs-operator
    app.kubernetes.io/component: csi-node
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [zfs-operator.io]
        apiVersions: ["*"]
        resources: [datasets]
        operations: [UPDATE]
  matchConditions:
    # In any namespace, so that the policy still holds when kustomize moves the account.
    - name: csi-node
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:zfs-operator-csi-node$')
  variables:
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({}) &&
        object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([]) &&
        object.metadata.?ownerReferences.orValue([]) == oldObject.metadata.?ownerReferences.orValue([]) &&
        object.metadata.?generateName.orValue('') == oldObject.metadata.?generateName.orValue('') &&
        variables.before.all(key, key == 'zfs-operator.io/formatted' || key in variables.after) &&
        variables.after.all(key, key == 'zfs-operator.io/formatted' ||
        key in variables.before && variables.before[key] == variables.after[key])
      reason: Forbidden
      message: csi-node may change only the annotation zfs-operator.io/formatted
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: zfs-operator-csi-node
  labels:
    app.kubernetes.io/name: zfs-operator
    app.kubernetes.io/component: csi-node
spec:
  policyName: zfs-operator-csi-node
  validationActions: [Deny]

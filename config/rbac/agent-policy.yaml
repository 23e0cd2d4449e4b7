# The agent may patch Secrets for the sake of one finalizer and its annotations, and RBAC cannot limit a patch to one field.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: zfs-operator-agent
  labels:
    app.kubernetes.io/name: zfs-operator
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [secrets]
        operations: [UPDATE]
  matchConditions:
    # In any namespace, so that the policy still holds when kustomize moves the account.
    - name: agent
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:zfs-operator-agent$')
  variables:
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - expression: >-
        object.?data.orValue({}) == oldObject.?data.orValue({}) &&
        object.?immutable.orValue(false) == oldObject.?immutable.orValue(false) &&
        object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({}) &&
        variables.before.all(key, key.startsWith('key.zfs-operator.io/') || key in variables.after) &&
        variables.after.all(key, key.startsWith('key.zfs-operator.io/') ||
        key in variables.before && variables.before[key] == variables.after[key]) &&
        object.metadata.?ownerReferences.orValue([]) == oldObject.metadata.?ownerReferences.orValue([]) &&
        object.metadata.?generateName.orValue('') == oldObject.metadata.?generateName.orValue('') &&
        object.metadata.?finalizers.orValue([]).filter(f, f != 'zfs-operator.io/key') ==
        oldObject.metadata.?finalizers.orValue([]).filter(f, f != 'zfs-operator.io/key')
      reason: Forbidden
      message: the agent may change only the finalizer zfs-operator.io/key and the annotations key.zfs-operator.io/*
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: zfs-operator-agent
  labels:
    app.kubernetes.io/name: zfs-operator
    app.kubernetes.io/component: agent
spec:
  policyName: zfs-operator-agent
  validationActions: [Deny]

---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: ztasks.zfs-operator.io
spec:
  group: zfs-operator.io
  names:
    categories:
    - zfs
    kind: ZTask
    listKind: ZTaskList
    plural: ztasks
    singular: ztask
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .spec.pool
      name: Pool
      type: string
    - jsonPath: .spec.disk
      name: Disk
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.percent
      name: Done%
      type: integer
    - jsonPath: .status.timeLeft
      name: Left
      type: string
    - jsonPath: .status.summary
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ZTask is one action, run once. It is Ready when it has succeeded,
          and Stalled when it has failed or waits for a person.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ZTaskSpec says what to do, and to what. It is immutable.
            properties:
              action:
                description: |-
                  Scrub, PauseScrub, Trim, Clear, Offline, Online, Replace, KeepSpare, Upgrade, Export, Import, EmptyTrash, Destroy,
                  Wipe or Rebalance. What cannot be undone or lowers redundancy waits in status.plan for approval.
                maxLength: 16
                type: string
                x-kubernetes-validations:
                - message: action is one of Scrub, PauseScrub, Trim, Clear, Offline,
                    Online, Replace, KeepSpare, Upgrade, Export, Import, EmptyTrash,
                    Destroy, Wipe and Rebalance
                  rule: self.lowerAscii() in ['scrub', 'pausescrub', 'trim', 'clear',
                    'offline', 'online', 'replace', 'keepspare', 'upgrade', 'export',
                    'import', 'emptytrash', 'destroy', 'wipe', 'rebalance']
              dataset:
                description: The name of the Dataset to rebalance.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: an object's name has only lower-case letters, digits, '-'
                    and '.'
                  rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
              disk:
                description: A disk by its id, serial, WWN or bay, or a pool's member
                  by its GUID in quotes. A member may be gone.
                maxLength: 255
                minLength: 1
                type: string
              newDisk:
                description: The blank disk that takes the place of disk, by its id,
                  serial, WWN or bay.
                maxLength: 255
                minLength: 1
                type: string
              nodeName:
                description: The node that has the disk to wipe.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: an object's name has only lower-case letters, digits, '-'
                    and '.'
                  rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
              pool:
                description: The name of the ZPool.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: an object's name has only lower-case letters, digits, '-'
                    and '.'
                  rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
            required:
            - action
            type: object
            x-kubernetes-validations:
            - message: 'a task runs once and cannot be edited: make a new ZTask'
              rule: self == oldSelf
            - message: give a pool, except for Wipe, which takes a nodeName, and Rebalance,
                which takes a dataset
              rule: has(self.pool) == !(self.action.lowerAscii() in ['wipe', 'rebalance'])
            - message: Wipe needs a nodeName, and no other action takes one
              rule: has(self.nodeName) == (self.action.lowerAscii() == 'wipe')
            - message: Rebalance needs a dataset, and no other action takes one
              rule: has(self.dataset) == (self.action.lowerAscii() == 'rebalance')
            - message: Offline, Online, Replace, KeepSpare and Wipe need a disk, Clear
                may have one, and no other action takes one
              rule: self.action.lowerAscii() == 'clear' || has(self.disk) == (self.action.lowerAscii()
                in ['offline', 'online', 'replace', 'keepspare', 'wipe'])
            - message: Replace needs a newDisk, and no other action takes one
              rule: has(self.newDisk) == (self.action.lowerAscii() == 'replace')
          status:
            default:
              observedGeneration: -1
            description: ZTaskStatus is what has become of a task.
            properties:
              checkpoint:
                description: What the agent needs to go on after a restart.
                properties:
                  issued:
                    description: The command has run, and the task only follows its
                      work.
                    type: boolean
                  newDisk:
                    description: The id of the new disk.
                    type: string
                  pool:
                    description: The GUID of the pool.
                    type: string
                  rewrite:
                    description: How far a Rebalance has come.
                    properties:
                      bytes:
                        description: The space of what has been gone through.
                        format: int64
                        type: integer
                      files:
                        description: How many files have been rewritten.
                        format: int64
                        type: integer
                      offset:
                        description: Where to go on in that file, unless it is done.
                        format: int64
                        type: integer
                      path:
                        description: The last file that was rewritten. A name need
                          not be text.
                        format: byte
                        maxLength: 8192
                        type: string
                      skipCause:
                        description: Why the first of those was.
                        maxLength: 1024
                        type: string
                      skipped:
                        description: How many files and directories were left as they
                          are.
                        format: int64
                        type: integer
                    type: object
                  target:
                    description: The GUID of the member or dataset, or the id of the
                      disk to wipe.
                    type: string
                type: object
              completionTime:
                description: When it succeeded or failed.
                format: date-time
                type: string
              conditions:
                description: |-
                  Ready: it exists and is usable. Stalled: a person must act, and the message says how.
                  Healthy (ZNode and ZPool): no fault is known. They turn Unknown while the node's agent is down.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: -1
                description: The generation of the spec that this status describes;
                  -1 until the operator has seen the object.
                format: int64
                type: integer
              percent:
                description: The share that is done.
                format: int32
                type: integer
              phase:
                description: Pending, Running, Succeeded or Failed. A task that has
                  succeeded or failed never runs again.
                type: string
              plan:
                description: What waits for approval, or is approved and not yet done.
                properties:
                  capacity:
                    description: The pool's usable space before and after the steps,
                      as an estimate.
                    properties:
                      after:
                        description: The space once all steps are done.
                        maxLength: 16
                        type: string
                      before:
                        description: The space now.
                        maxLength: 16
                        type: string
                    required:
                    - after
                    - before
                    type: object
                  id:
                    description: |-
                      What to put into the annotation zfs-operator.io/approve. It changes with the steps and their disks,
                      and is never valid twice. It is empty once all steps are approved.
                    maxLength: 16
                    type: string
                  nonce:
                    description: The random part of the id.
                    maxLength: 32
                    type: string
                  steps:
                    description: What is left to do, in order.
                    items:
                      description: PlanStep is one step of a plan.
                      properties:
                        approved:
                          description: The step is approved, and runs when its turn
                            comes, after a restart too.
                          type: boolean
                        commands:
                          description: The commands that it runs on the node.
                          items:
                            type: string
                          maxItems: 16
                          type: array
                        description:
                          description: The step in words.
                          type: string
                        digest:
                          description: Identifies the step with the disks that it
                            touches and what is on them.
                          maxLength: 64
                          type: string
                        waitingFor:
                          description: What an approved step is waiting for.
                          type: string
                      required:
                      - description
                      - digest
                      type: object
                    maxItems: 1024
                    type: array
                required:
                - steps
                type: object
              result:
                description: What the task did, or why it failed.
                type: string
              startTime:
                description: When the task began to run.
                format: date-time
                type: string
              summary:
                description: The reason of the condition that most needs attention,
                  or Available.
                type: string
              timeLeft:
                description: An estimate such as 3h20m. It is absent until there is
                  something to go by.
                maxLength: 16
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

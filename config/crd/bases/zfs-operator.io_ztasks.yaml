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
                  Wipe, BurnIn, Rebalance, Restore, Rollback, RollbackCopy, RenewCopy, Locate or Inspect. What cannot be undone or lowers redundancy waits in status.plan for approval.
                maxLength: 16
                type: string
                x-kubernetes-validations:
                - message: action is one of Scrub, PauseScrub, Trim, Clear, Offline,
                    Online, Replace, KeepSpare, Upgrade, Export, Import, EmptyTrash,
                    Destroy, Wipe, BurnIn, Rebalance, Restore, Rollback, RollbackCopy,
                    RenewCopy, Locate and Inspect
                  rule: self.lowerAscii() in ['scrub', 'pausescrub', 'trim', 'clear',
                    'offline', 'online', 'replace', 'keepspare', 'upgrade', 'export',
                    'import', 'emptytrash', 'destroy', 'wipe', 'burnin', 'rebalance',
                    'restore', 'rollback', 'rollbackcopy', 'renewcopy', 'locate',
                    'inspect']
              dataset:
                description: The name of the Dataset to rebalance or roll back, or
                  whose copy is meant.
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
              disks:
                description: The blank disks to burn in, each by its id, serial, WWN
                  or bay. The default is all that a ZPool's selector could take.
                items:
                  maxLength: 255
                  minLength: 1
                  type: string
                maxItems: 1024
                minItems: 1
                type: array
              duration:
                description: How long Locate keeps the bay's LED on, unless the task
                  is deleted first. The default is 10m.
                maxLength: 20
                type: string
                x-kubernetes-validations:
                - message: write a time in hours, minutes or seconds, such as 168h
                    or 1h30m
                  rule: self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                    && self != ''
              inspect:
                description: What Inspect reads.
                properties:
                  after:
                    description: 'Where to go on: status.findings.next of the page
                      before.'
                    maxLength: 255
                    type: string
                  backups:
                    description: For Backups, where they are. With dataset, all of
                      that one's are listed.
                    properties:
                      at:
                        description: The newest backup of this time or before is restored.
                          The default is the newest of all.
                        format: date-time
                        type: string
                      dataset:
                        description: The Dataset that was backed up. The default is
                          this one's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: an object's name has only lower-case letters, digits,
                            '-' and '.'
                          rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      path:
                        description: The prefix in it.
                        maxLength: 128
                        pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.:]*(/[A-Za-z0-9_][-A-Za-z0-9_.:]*)*$
                        type: string
                      s3:
                        description: The bucket.
                        properties:
                          addressStyle:
                            description: path or virtual-host. The default is virtual-host
                              for the large providers, and otherwise path.
                            maxLength: 16
                            type: string
                            x-kubernetes-validations:
                            - message: addressStyle is path or virtual-host
                              rule: self.lowerAscii() in ['path', 'virtual-host']
                          bucket:
                            description: The bucket's name. It must exist.
                            maxLength: 63
                            pattern: ^[A-Za-z0-9][-A-Za-z0-9._]+[A-Za-z0-9]$
                            type: string
                          endpoint:
                            description: The server, as HOST, HOST:PORT or a URL.
                              It is reached over HTTPS unless it starts with http://.
                              The default is Amazon's.
                            maxLength: 300
                            type: string
                            x-kubernetes-validations:
                            - message: write a server such as s3.example.com or http://192.0.2.5:8333,
                                without the bucket or a path
                              rule: self.lowerAscii().matches('^(https?://)?([a-z0-9][-a-z0-9._]*|[[][0-9a-f:]+])(:[0-9]{1,5})?/?$')
                          region:
                            description: The bucket's region. By default the server
                              is asked.
                            maxLength: 64
                            pattern: ^[-A-Za-z0-9_]+$
                            type: string
                          secretName:
                            description: A Secret in the operator's namespace with
                              AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, passphrase
                              and optionally ca.crt.
                            maxLength: 253
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: an object's name has only lower-case letters,
                                digits, '-' and '.'
                              rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                        required:
                        - bucket
                        - secretName
                        type: object
                    required:
                    - path
                    - s3
                    type: object
                  claim:
                    description: For Volumes, only those of this claim, as NAMESPACE/NAME.
                    maxLength: 317
                    type: string
                  directory:
                    description: For Changes, only those in this directory of the
                      dataset.
                    maxLength: 4096
                    type: string
                  name:
                    description: |-
                      For Snapshots, Changes and optionally Space, the dataset's full name in ZFS. With nodeName, for Datasets, the name or GUID of a pool
                      that need have no ZPool; one that is not imported is imported read-only for the moment.
                      With nodeName, for Plan, the name of the ZPool that would be created.
                    maxLength: 255
                    pattern: '^[A-Za-z0-9][-A-Za-z0-9_.: /]*$'
                    type: string
                  policy:
                    description: 'For Snapshots, in the place of name: all that this
                      SnapshotPolicy has taken of the pool''s Datasets.'
                    maxLength: 253
                    type: string
                  range:
                    description: For Space, a snapshot or a range of them, as FIRST%LAST.
                      An end that is left out is the oldest or the newest.
                    maxLength: 507
                    pattern: '^[-A-Za-z0-9_.: ]*%?[-A-Za-z0-9_.: ]*$'
                    type: string
                  snapshots:
                    description: For Changes, the snapshot to compare with, and perhaps
                      a later one in the place of the present.
                    items:
                      maxLength: 253
                      pattern: '^[-A-Za-z0-9_.: ]+$'
                      type: string
                    maxItems: 2
                    type: array
                  subject:
                    description: |-
                      Datasets: all of a pool's, ours or not. Volumes: only those that were made for claims, in the trash too.
                      Trash: only those in the trash. Snapshots: those of one dataset. Temperatures: of the node's disks. Plan: what an edit of vdevs would do.
                      Backups: each Dataset's newest in a bucket, with its datasets; or all of one Dataset's.
                      Changes: the files of one dataset that differ from a snapshot.
                      Space: where that of a pool or one dataset has gone. Activity: a pool's I/O over two seconds.
                      The default is Datasets for a pool, and otherwise Temperatures.
                    maxLength: 16
                    type: string
                    x-kubernetes-validations:
                    - message: subject is one of Datasets, Volumes, Trash, Snapshots,
                        Temperatures, Plan, Backups, Changes, Space and Activity
                      rule: self.lowerAscii() in ['datasets', 'volumes', 'trash',
                        'snapshots', 'temperatures', 'plan', 'backups', 'changes',
                        'space', 'activity']
                  vdevs:
                    description: For Plan, the groups that the ZPool would have.
                    items:
                      description: VdevGroup is a number of vdevs of one role, type
                        and width.
                      properties:
                        count:
                          description: The number of such vdevs. It follows from devices
                            where it can, and is otherwise 1.
                          format: int32
                          maximum: 256
                          minimum: 1
                          type: integer
                        devices:
                          description: |-
                            Disks or partitions, each by its name or path under /dev/disk/by-id, serial, WWN or bay, in any letter case.
                            Loop devices go by their path. Consecutive devices form one vdev.
                          items:
                            maxLength: 255
                            minLength: 1
                            type: string
                          maxItems: 512
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        draid:
                          description: How a dRAID vdev arranges its disks, of which
                            it has width.
                          properties:
                            data:
                              description: The data disks in each stripe. The default
                                is 8, or as many as parity and spares leave.
                              format: int32
                              maximum: 254
                              minimum: 1
                              type: integer
                            spares:
                              description: How many disks' worth of space is kept
                                as distributed spares.
                              format: int32
                              maximum: 100
                              minimum: 0
                              type: integer
                          type: object
                        name:
                          description: A name of your choice for the group.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: a group's name has only letters, digits and -_.
                            rule: self.matches('^[A-Za-z0-9][-A-Za-z0-9_.]*$')
                        partitionSize:
                          description: Uses a slice of this size on each disk, so
                            that one SSD can be in several groups. An edit affects
                            only future disks.
                          maxLength: 32
                          pattern: ^([1-9][0-9]*([.][0-9]+)?|0[.]0*[1-9][0-9]*)([KMGTP]i|[kMGTP])?$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: a size is above zero
                            rule: type(self) in [string] || self > 0
                        role:
                          description: 'What the vdevs are for: data (the default),
                            log, cache, spare, special or dedup.'
                          maxLength: 16
                          type: string
                          x-kubernetes-validations:
                          - message: role is one of data, log, cache, spare, special
                              and dedup
                            rule: self.lowerAscii() in ['data', 'log', 'cache', 'spare',
                              'special', 'dedup']
                        selector:
                          description: Chooses among the node's blank disks, spread
                            across controllers and NVMe drives. An edit affects only
                            future choices.
                          properties:
                            bay:
                              description: A glob such as e0s*, in any letter case.
                              maxLength: 128
                              minLength: 1
                              type: string
                            maxSize:
                              description: The largest size that matches.
                              maxLength: 32
                              pattern: ^([1-9][0-9]*([.][0-9]+)?|0[.]0*[1-9][0-9]*)([KMGTP]i|[kMGTP])?$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: a size is above zero
                                rule: type(self) in [string] || self > 0
                            minSize:
                              description: 'The smallest size that matches. Disks
                                are sold in decimal units: a 4 TB disk has 4T, which
                                is less than 4Ti.'
                              maxLength: 32
                              pattern: ^([1-9][0-9]*([.][0-9]+)?|0[.]0*[1-9][0-9]*)([KMGTP]i|[kMGTP])?$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: a size is above zero
                                rule: type(self) in [string] || self > 0
                            model:
                              description: A glob such as ST4000*, in any letter case.
                              maxLength: 128
                              minLength: 1
                              type: string
                            rotational:
                              description: True for spinning disks, false for SSDs.
                              type: boolean
                            transport:
                              description: How the disk is attached, such as sata,
                                sas, nvme or usb.
                              maxLength: 16
                              minLength: 1
                              type: string
                            vendor:
                              description: A glob, in any letter case.
                              maxLength: 128
                              minLength: 1
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - message: 'an empty selector would match every disk: give
                              a model, vendor, bay, minSize, maxSize, rotational or
                              transport'
                            rule: has(self.model) || has(self.vendor) || has(self.bay)
                              || has(self.minSize) || has(self.maxSize) || has(self.rotational)
                              || has(self.transport)
                        slack:
                          description: Leaves this much of each disk unused, so that
                            a slightly smaller replacement fits. An edit affects only
                            future disks.
                          maxLength: 32
                          pattern: ^([1-9][0-9]*([.][0-9]+)?|0[.]0*[1-9][0-9]*)([KMGTP]i|[kMGTP])?$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: a size is above zero
                            rule: type(self) in [string] || self > 0
                        type:
                          description: stripe (no redundancy), mirror, raidz1 to raidz3,
                            or draid1 to draid3. There is no default. Cache and spare
                            groups take none.
                          maxLength: 16
                          type: string
                          x-kubernetes-validations:
                          - message: type is one of stripe, mirror, raidz1 to raidz3
                              and draid1 to draid3
                            rule: self.lowerAscii() in ['stripe', 'mirror', 'raidz',
                              'raidz1', 'raidz2', 'raidz3', 'draid', 'draid1', 'draid2',
                              'draid3']
                        width:
                          description: The number of disks in each vdev. It follows
                            from devices, and is 1 for stripe, cache and spare.
                          format: int32
                          maximum: 255
                          minimum: 1
                          type: integer
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: give either devices or a selector
                        rule: has(self.devices) != has(self.selector)
                      - message: 'choose a type: stripe (no redundancy), mirror, raidz1
                          to raidz3, or draid1 to draid3'
                        rule: has(self.type) || (has(self.role) && self.role.lowerAscii()
                          in ['cache', 'spare'])
                      - message: cache and spare groups take no type
                        rule: '!has(self.type) || !has(self.role) || !(self.role.lowerAscii()
                          in [''cache'', ''spare''])'
                      - message: log, special and dedup groups are of type stripe
                          or mirror
                        rule: '!has(self.type) || !has(self.role) || self.role.lowerAscii()
                          == ''data'' || self.type.lowerAscii() in [''stripe'', ''mirror'']'
                      - message: 'stripe, cache and spare groups have width 1: use
                          count for the number of disks'
                        rule: '!has(self.width) || self.width == 1 || (has(self.type)
                          && self.type.lowerAscii() != ''stripe'')'
                      - message: 'with a selector, give the width: the number of disks
                          in each vdev'
                        rule: has(self.width) || has(self.devices) || !has(self.type)
                          || self.type.lowerAscii() == 'stripe'
                      - message: 'too narrow: a mirror needs a width of at least 2,
                          and raidz and draid one more than their parity'
                        rule: '!has(self.width) || !has(self.type) || self.type.lowerAscii()
                          == ''stripe'' || self.width >= (self.type.endsWith(''3'')
                          ? 4 : self.type.endsWith(''2'') ? 3 : 2)'
                      - message: the number of devices must be width times count
                        rule: '!has(self.devices) || (has(self.width) && has(self.count)
                          ? self.devices.size() == self.width * self.count : has(self.width)
                          ? self.devices.size() % self.width == 0 : !has(self.count)
                          || self.devices.size() % self.count == 0)'
                      - message: draid goes with the types draid1 to draid3
                        rule: '!has(self.draid) || (has(self.type) && self.type.lowerAscii().startsWith(''draid''))'
                      - message: give slack or partitionSize, not both
                        rule: '!has(self.slack) || !has(self.partitionSize)'
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              newDisk:
                description: The blank disk that takes the place of disk, by its id,
                  serial, WWN or bay.
                maxLength: 255
                minLength: 1
                type: string
              nodeName:
                description: The node to inspect, or that has the disks to wipe, burn
                  in or locate.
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
              replication:
                description: The name of the Replication that has the copy.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: an object's name has only lower-case letters, digits, '-'
                    and '.'
                  rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
              restore:
                description: The Datasets that a Restore takes back, all or none.
                items:
                  description: Restoration says what one Dataset goes back to.
                  properties:
                    dataset:
                      description: The name of the Dataset.
                      maxLength: 253
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: an object's name has only lower-case letters, digits,
                          '-' and '.'
                        rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    snapshot:
                      description: 'One of its snapshots: the part of the name after
                        the @.'
                      maxLength: 253
                      pattern: '^[-A-Za-z0-9_.: ]+$'
                      type: string
                    trash:
                      description: What an earlier restore of it has put into the
                        trash, which undoes that.
                      properties:
                        name:
                          description: The full name in ZFS.
                          maxLength: 255
                          pattern: '^[A-Za-z][-A-Za-z0-9_.: ]*(/[-A-Za-z0-9_.: ]+)+$'
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - dataset
                  type: object
                  x-kubernetes-validations:
                  - message: give either snapshot or trash
                    rule: has(self.snapshot) != has(self.trash)
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - dataset
                x-kubernetes-list-type: map
              snapshot:
                description: 'The snapshot to roll back to: the part of its name after
                  the @.'
                maxLength: 253
                pattern: '^[-A-Za-z0-9_.: ]+$'
                type: string
              trash:
                description: The one item that EmptyTrash destroys. The default is
                  all.
                properties:
                  name:
                    description: The full name in ZFS.
                    maxLength: 255
                    pattern: '^[A-Za-z][-A-Za-z0-9_.: ]*(/[-A-Za-z0-9_.: ]+)+$'
                    type: string
                required:
                - name
                type: object
            required:
            - action
            type: object
            x-kubernetes-validations:
            - message: 'a task runs once and cannot be edited: make a new ZTask'
              rule: self == oldSelf
            - message: give a pool, except for Wipe and BurnIn, which take a nodeName,
                and Rebalance, Rollback, RollbackCopy and RenewCopy, which take a
                dataset
              rule: self.action.lowerAscii() in ['locate', 'inspect'] || has(self.pool)
                == !(self.action.lowerAscii() in ['wipe', 'burnin', 'rebalance', 'rollback',
                'rollbackcopy', 'renewcopy'])
            - message: Wipe and BurnIn need a nodeName, Locate and Inspect either
                that or a pool, and no other action takes one
              rule: has(self.nodeName) == (self.action.lowerAscii() in ['wipe', 'burnin']
                || (self.action.lowerAscii() in ['locate', 'inspect'] && !has(self.pool)))
            - message: Rebalance, Rollback, RollbackCopy and RenewCopy need a dataset,
                and no other action takes one
              rule: has(self.dataset) == (self.action.lowerAscii() in ['rebalance',
                'rollback', 'rollbackcopy', 'renewcopy'])
            - message: RollbackCopy and RenewCopy need a replication, and no other
                action takes one
              rule: has(self.replication) == (self.action.lowerAscii() in ['rollbackcopy',
                'renewcopy'])
            - message: 'Offline, Online, Replace, KeepSpare, Locate and Wipe need
                a disk, Clear may have one, and no other action takes one: BurnIn
                takes a list in disks'
              rule: self.action.lowerAscii() == 'clear' || has(self.disk) == (self.action.lowerAscii()
                in ['offline', 'online', 'replace', 'keepspare', 'locate', 'wipe'])
            - message: Rollback needs a snapshot, and no other action takes one
              rule: has(self.snapshot) == (self.action.lowerAscii() == 'rollback')
            - message: inspect goes with the action Inspect, and duration with Locate
              rule: (!has(self.inspect) || self.action.lowerAscii() == 'inspect')
                && (!has(self.duration) || self.action.lowerAscii() == 'locate')
            - message: Replace needs a newDisk, and no other action takes one
              rule: has(self.newDisk) == (self.action.lowerAscii() == 'replace')
            - message: only BurnIn takes disks
              rule: '!has(self.disks) || self.action.lowerAscii() == ''burnin'''
            - message: Restore needs the list restore, and no other action takes it
              rule: has(self.restore) == (self.action.lowerAscii() == 'restore')
            - message: only EmptyTrash takes trash
              rule: '!has(self.trash) || self.action.lowerAscii() == ''emptytrash'''
          status:
            default:
              observedGeneration: -1
            description: ZTaskStatus is what has become of a task.
            properties:
              burnIn:
                description: The disks of a BurnIn that has begun, and how each has
                  fared.
                items:
                  description: BurnInDisk is one disk of a burn-in.
                  properties:
                    bay:
                      description: Its bay.
                      type: string
                    id:
                      description: The disk's name under /dev/disk/by-id, or its path
                        if it has none.
                      type: string
                    identity:
                      description: Tells the disk that was approved from another that
                        gets its id.
                      maxLength: 64
                      type: string
                    model:
                      description: Its model. Disks of one model and size are compared
                        with each other.
                      type: string
                    name:
                      description: Its serial, or its id if that is not unique.
                      type: string
                    reallocated:
                      description: How many reallocated sectors it had at the start,
                        if it tells.
                      format: int64
                      type: integer
                    reason:
                      description: Why it waits or has not passed, or what else is
                        worth knowing.
                      type: string
                    selfTest:
                      description: How its long self-test ended, or why it ran none.
                      type: string
                    size:
                      description: Its size in bytes.
                      format: int64
                      type: integer
                    state:
                      description: Waiting, Writing, Verifying or SelfTesting; then
                        Passed, Slow, Failed, or Skipped if it was no longer blank.
                      enum:
                      - Waiting
                      - Writing
                      - Verifying
                      - SelfTesting
                      - Passed
                      - Slow
                      - Failed
                      - Skipped
                      type: string
                    verified:
                      description: How far the reading has come.
                      properties:
                        bytes:
                          description: The bytes, from the start of the disk.
                          format: int64
                          type: integer
                        microseconds:
                          description: The time that the disk took for them.
                          format: int64
                          type: integer
                      required:
                      - bytes
                      - microseconds
                      type: object
                    written:
                      description: How far the writing has come.
                      properties:
                        bytes:
                          description: The bytes, from the start of the disk.
                          format: int64
                          type: integer
                        microseconds:
                          description: The time that the disk took for them.
                          format: int64
                          type: integer
                      required:
                      - bytes
                      - microseconds
                      type: object
                  required:
                  - id
                  - identity
                  - name
                  - size
                  - state
                  type: object
                maxItems: 1024
                type: array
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
                  originals:
                    description: The GUID that each Dataset of a restore had.
                    items:
                      type: string
                    maxItems: 100
                    type: array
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
                  stopped:
                    description: The Datasets whose clients a restore wants stopped.
                      The first leads that, as in a move.
                    items:
                      type: string
                    maxItems: 1001
                    type: array
                  target:
                    description: The GUID of the member or dataset, or the id of the
                      disk to wipe or locate.
                    type: string
                type: object
              completionTime:
                description: When it succeeded or failed.
                format: date-time
                type: string
              conditions:
                description: |-
                  Ready: it exists and is usable. Stalled: a person must act, and the message says how.
                  Healthy (ZNode, ZPool and ZPoolSet): no fault is known. They turn Unknown while the node's agent is down.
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
              findings:
                description: What an Inspect has read.
                properties:
                  activity:
                    description: What the pool was doing.
                    properties:
                      arcHitPercent:
                        description: The share of the node's reads that the ARC answered,
                          if there were any.
                        format: int32
                        type: integer
                      datasets:
                        description: The datasets that were in use, the busiest first.
                        items:
                          description: DatasetActivity is what was asked of a filesystem
                            or zvol.
                          properties:
                            claim:
                              description: A volume's claim, as NAMESPACE/NAME.
                              type: string
                            name:
                              description: The name in ZFS.
                              type: string
                            read:
                              description: Reading.
                              properties:
                                bytes:
                                  description: Bytes each second.
                                  format: int64
                                  type: integer
                                microseconds:
                                  description: The mean time of one operation. ZFS
                                    does not time those of a filesystem.
                                  format: int64
                                  type: integer
                                operations:
                                  description: Operations each second, rounded up.
                                  format: int64
                                  type: integer
                              required:
                              - bytes
                              - operations
                              type: object
                            write:
                              description: Writing.
                              properties:
                                bytes:
                                  description: Bytes each second.
                                  format: int64
                                  type: integer
                                microseconds:
                                  description: The mean time of one operation. ZFS
                                    does not time those of a filesystem.
                                  format: int64
                                  type: integer
                                operations:
                                  description: Operations each second, rounded up.
                                  format: int64
                                  type: integer
                              required:
                              - bytes
                              - operations
                              type: object
                          required:
                          - name
                          - read
                          - write
                          type: object
                        maxItems: 1000
                        type: array
                      disks:
                        description: Its disks, in the order of the vdevs.
                        items:
                          description: DiskActivity is what one of a pool's disks
                            did.
                          properties:
                            bay:
                              description: Its bay.
                              type: string
                            disk:
                              description: Its serial, or else its id.
                              type: string
                            read:
                              description: Reading.
                              properties:
                                bytes:
                                  description: Bytes each second.
                                  format: int64
                                  type: integer
                                microseconds:
                                  description: The mean time of one operation. ZFS
                                    does not time those of a filesystem.
                                  format: int64
                                  type: integer
                                operations:
                                  description: Operations each second, rounded up.
                                  format: int64
                                  type: integer
                              required:
                              - bytes
                              - operations
                              type: object
                            slow:
                              description: It was much slower than the others of its
                                vdev.
                              type: boolean
                            vdev:
                              description: Its top-level vdev.
                              type: string
                            write:
                              description: Writing.
                              properties:
                                bytes:
                                  description: Bytes each second.
                                  format: int64
                                  type: integer
                                microseconds:
                                  description: The mean time of one operation. ZFS
                                    does not time those of a filesystem.
                                  format: int64
                                  type: integer
                                operations:
                                  description: Operations each second, rounded up.
                                  format: int64
                                  type: integer
                              required:
                              - bytes
                              - operations
                              type: object
                          required:
                          - disk
                          - read
                          - vdev
                          - write
                          type: object
                        maxItems: 1024
                        type: array
                      total:
                        description: All its disks together, and so with parity and
                          copies.
                        properties:
                          read:
                            description: Reading.
                            properties:
                              bytes:
                                description: Bytes each second.
                                format: int64
                                type: integer
                              microseconds:
                                description: The mean time of one operation. ZFS does
                                  not time those of a filesystem.
                                format: int64
                                type: integer
                              operations:
                                description: Operations each second, rounded up.
                                format: int64
                                type: integer
                            required:
                            - bytes
                            - operations
                            type: object
                          write:
                            description: Writing.
                            properties:
                              bytes:
                                description: Bytes each second.
                                format: int64
                                type: integer
                              microseconds:
                                description: The mean time of one operation. ZFS does
                                  not time those of a filesystem.
                                format: int64
                                type: integer
                              operations:
                                description: Operations each second, rounded up.
                                format: int64
                                type: integer
                            required:
                            - bytes
                            - operations
                            type: object
                        required:
                        - read
                        - write
                        type: object
                    required:
                    - total
                    type: object
                  backups:
                    description: The backups, oldest first.
                    items:
                      description: FoundBackup is a backup as an Inspect saw it.
                      properties:
                        damaged:
                          description: It, or one that it builds on, is known to be
                            damaged.
                          type: boolean
                        dataset:
                          description: The Dataset that it is of.
                          type: string
                        full:
                          description: It builds on no other.
                          type: boolean
                        taken:
                          description: When its snapshot was taken.
                          format: date-time
                          type: string
                        verified:
                          description: When it was last read back without a fault.
                          format: date-time
                          type: string
                      required:
                      - dataset
                      - taken
                      type: object
                    maxItems: 1000
                    type: array
                  changes:
                    description: The first of the files that have changed.
                    items:
                      description: FoundChange is a file that differs from a snapshot.
                      properties:
                        change:
                          description: added, removed, modified or renamed.
                          type: string
                        path:
                          description: Its path in the dataset. That of a directory
                            ends in a slash.
                          type: string
                        to:
                          description: The path that it has been renamed to.
                          type: string
                      required:
                      - change
                      - path
                      type: object
                    maxItems: 1000
                    type: array
                  datasets:
                    description: The datasets or volumes, parents first.
                    items:
                      description: FoundDataset is a filesystem or zvol as an Inspect
                        saw it.
                      properties:
                        availableBytes:
                          description: The space left for it, in bytes.
                          format: int64
                          type: integer
                        claim:
                          description: The claim that it was made for.
                          properties:
                            accessMode:
                              description: The widest access mode that the claim asked
                                for.
                              enum:
                              - ReadWriteOnce
                              - ReadWriteOncePod
                              - ReadOnlyMany
                              - ReadWriteMany
                              type: string
                            bytes:
                              description: The volume's size in bytes.
                              format: int64
                              type: integer
                            fsType:
                              description: zfs, ext4 or xfs, or block for volumeMode
                                Block.
                              enum:
                              - zfs
                              - ext4
                              - xfs
                              - block
                              type: string
                            name:
                              description: The claim's name.
                              type: string
                            namespace:
                              description: The claim's namespace.
                              type: string
                            protocol:
                              description: local, nfs, iscsi or nvme-tcp.
                              type: string
                            storageClass:
                              description: The claim's StorageClass.
                              maxLength: 253
                              type: string
                            volumeName:
                              description: The PersistentVolume that it was made for.
                              type: string
                          required:
                          - bytes
                          - protocol
                          - volumeName
                          type: object
                        guid:
                          description: The dataset's GUID.
                          type: string
                        keyFormat:
                          description: The format of its key, if it is an encryption
                            root.
                          type: string
                        keySecret:
                          description: The Secret whose key last fitted it or, for
                            a copy, its source.
                          type: string
                        mountpoint:
                          description: Where a filesystem is mounted, or none or legacy.
                          type: string
                        owner:
                          description: The object that it is marked for, such as Dataset/media.
                            That object may be gone.
                          type: string
                        path:
                          description: The path within the pool. It is empty for the
                            root dataset.
                          type: string
                        properties:
                          additionalProperties:
                            description: PropertyValue is a string, a number or a
                              boolean, whichever YAML made of the typed value.
                            x-kubernetes-preserve-unknown-fields: true
                          description: The properties that are set on it, and that
                            a Dataset may name.
                          maxProperties: 64
                          type: object
                        shareNFS:
                          description: Its own sharenfs property, unless that is off.
                          type: string
                        sourceObjects:
                          description: For a copy, what it has on record of its source's
                            Dataset, ZVolExport and claim, as JSON.
                          type: string
                        trash:
                          description: Set if it is in the trash.
                          properties:
                            expires:
                              description: When it may be destroyed.
                              format: date-time
                              type: string
                            from:
                              description: The path that it had.
                              type: string
                            movedTo:
                              description: The ZPool that its Dataset has moved or
                                failed over to.
                              type: string
                            replaced:
                              description: When a restore took it from its Dataset,
                                which lives on.
                              format: date-time
                              type: string
                          required:
                          - expires
                          - from
                          type: object
                        usedBytes:
                          description: The space that it takes, in bytes.
                          format: int64
                          type: integer
                        volume:
                          description: Set for a zvol.
                          properties:
                            blockBytes:
                              description: The block size in bytes.
                              format: int64
                              type: integer
                            bytes:
                              description: The size in bytes.
                              format: int64
                              type: integer
                            sparse:
                              description: It reserves no space.
                              type: boolean
                          required:
                          - blockBytes
                          - bytes
                          type: object
                      required:
                      - availableBytes
                      - guid
                      - usedBytes
                      type: object
                    maxItems: 1000
                    type: array
                  moreChanges:
                    description: How many further ones have.
                    format: int64
                    type: integer
                  next:
                    description: 'If set, there is more: give it as spec.inspect.after
                      to a new task.'
                    type: string
                  plan:
                    description: 'The steps of the edit. Those that need no approval
                      are shown as approved. It has no id: it cannot be run.'
                    properties:
                      capacity:
                        description: The pool's usable space before and after the
                          steps, as an estimate.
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
                              description: The step is approved, and runs when its
                                turn comes, after a restart too.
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
                              description: Identifies the step with the disks that
                                it touches and what is on them.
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
                  pool:
                    description: The pool, on the first page of Datasets.
                    properties:
                      guid:
                        description: The pool's GUID.
                        type: string
                      name:
                        description: The name in ZFS.
                        type: string
                      properties:
                        additionalProperties:
                          description: PropertyValue is a string, a number or a boolean,
                            whichever YAML made of the typed value.
                          x-kubernetes-preserve-unknown-fields: true
                        description: Those of its properties that differ from their
                          defaults, and that a ZPool may name.
                        maxProperties: 64
                        type: object
                      vdevs:
                        description: The vdevs. A member's id is that of its partition
                          where a disk holds several members.
                        items:
                          description: VdevStatus is one top-level vdev.
                          properties:
                            disks:
                              description: Its disks, with spares and replacements
                                that are at work in it.
                              items:
                                description: MemberStatus is one disk of a pool. A
                                  disk that is gone keeps the serial and bay that
                                  it had.
                                properties:
                                  bay:
                                    description: The bay.
                                    type: string
                                  errors:
                                    description: Errors of this disk.
                                    properties:
                                      checksum:
                                        description: Blocks that came back wrong.
                                        format: int64
                                        type: integer
                                      read:
                                        description: Failed reads.
                                        format: int64
                                        type: integer
                                      write:
                                        description: Failed writes.
                                        format: int64
                                        type: integer
                                    required:
                                    - checksum
                                    - read
                                    - write
                                    type: object
                                  guid:
                                    description: The member's GUID, by which ZFS knows
                                      it.
                                    type: string
                                  id:
                                    description: The disk's id in the ZNode's status.
                                    type: string
                                  message:
                                    description: The remark of ZFS, such as "too many
                                      errors".
                                    type: string
                                  serial:
                                    description: The serial number.
                                    type: string
                                  state:
                                    description: The state in ZFS, such as ONLINE,
                                      FAULTED or REMOVED; AVAIL or INUSE for a spare.
                                    type: string
                                required:
                                - errors
                                - guid
                                - id
                                - state
                                type: object
                              maxItems: 512
                              type: array
                            errors:
                              description: Errors of the vdev as a whole.
                              properties:
                                checksum:
                                  description: Blocks that came back wrong.
                                  format: int64
                                  type: integer
                                read:
                                  description: Failed reads.
                                  format: int64
                                  type: integer
                                write:
                                  description: Failed writes.
                                  format: int64
                                  type: integer
                              required:
                              - checksum
                              - read
                              - write
                              type: object
                            group:
                              description: The group in spec.vdevs that it belongs
                                to.
                              type: string
                            guid:
                              description: The vdev's GUID.
                              type: string
                            name:
                              description: The name that zpool status shows, such
                                as raidz2-0.
                              type: string
                            percent:
                              description: How full the vdev is.
                              format: int32
                              type: integer
                            role:
                              description: data, log, cache, spare, special or dedup.
                              type: string
                            size:
                              description: The raw size.
                              maxLength: 16
                              type: string
                            state:
                              description: The state in ZFS.
                              type: string
                            type:
                              description: stripe, mirror, or a raidz or draid level.
                              type: string
                          required:
                          - disks
                          - errors
                          - guid
                          - name
                          - role
                          - state
                          - type
                          type: object
                        maxItems: 1024
                        type: array
                    required:
                    - guid
                    - name
                    type: object
                  snapshots:
                    description: The snapshots, oldest first.
                    items:
                      description: FoundSnapshot is a snapshot as an Inspect saw it.
                      properties:
                        created:
                          description: When it was taken.
                          format: date-time
                          type: string
                        dataset:
                          description: Among a policy's, the Dataset that it is of.
                            Those have only their name and time besides.
                          type: string
                        held:
                          description: It has a hold.
                          type: boolean
                        name:
                          description: The part of its name after the @.
                          type: string
                        owner:
                          description: The object that took it, such as SnapshotPolicy/nightly.
                          type: string
                        referencedBytes:
                          description: The data in it, in bytes.
                          format: int64
                          type: integer
                        transaction:
                          description: The transaction that took it. Snapshots with
                            the same are of one moment.
                          type: string
                        usedBytes:
                          description: The space that only it holds, in bytes.
                          format: int64
                          type: integer
                      required:
                      - created
                      - name
                      - referencedBytes
                      - usedBytes
                      type: object
                    maxItems: 1000
                    type: array
                  space:
                    description: Where the space has gone.
                    properties:
                      availableBytes:
                        description: What is left, in bytes.
                        format: int64
                        type: integer
                      datasets:
                        description: The largest datasets, each without its children.
                          The trash is not among them.
                        items:
                          description: SpaceUse is the bytes that a pool, dataset
                            or namespace takes.
                          properties:
                            claim:
                              description: A volume's claim, as NAMESPACE/NAME.
                              type: string
                            dataBytes:
                              description: What the files or blocks take now.
                              format: int64
                              type: integer
                            name:
                              description: The name in ZFS, or the namespace.
                              type: string
                            reservedBytes:
                              description: What is reserved and not yet written.
                              format: int64
                              type: integer
                            snapshotBytes:
                              description: What only snapshots hold.
                              format: int64
                              type: integer
                            trashBytes:
                              description: What the trash holds.
                              format: int64
                              type: integer
                          required:
                          - dataBytes
                          - name
                          - reservedBytes
                          - snapshotBytes
                          - trashBytes
                          type: object
                        maxItems: 1000
                        type: array
                      moreDatasets:
                        description: How many smaller ones there are.
                        format: int64
                        type: integer
                      namespaces:
                        description: The claims of each namespace together, the largest
                          first.
                        items:
                          description: SpaceUse is the bytes that a pool, dataset
                            or namespace takes.
                          properties:
                            claim:
                              description: A volume's claim, as NAMESPACE/NAME.
                              type: string
                            dataBytes:
                              description: What the files or blocks take now.
                              format: int64
                              type: integer
                            name:
                              description: The name in ZFS, or the namespace.
                              type: string
                            reservedBytes:
                              description: What is reserved and not yet written.
                              format: int64
                              type: integer
                            snapshotBytes:
                              description: What only snapshots hold.
                              format: int64
                              type: integer
                            trashBytes:
                              description: What the trash holds.
                              format: int64
                              type: integer
                          required:
                          - dataBytes
                          - name
                          - reservedBytes
                          - snapshotBytes
                          - trashBytes
                          type: object
                        maxItems: 1000
                        type: array
                      owners:
                        description: For a named filesystem, its users and groups,
                          the largest first.
                        items:
                          description: OwnerUse is what the files of one user or group
                            take.
                          properties:
                            id:
                              description: The numeric id.
                              type: string
                            kind:
                              description: user or group.
                              type: string
                            quotaBytes:
                              description: The quota in bytes, if there is one.
                              format: int64
                              type: integer
                            usedBytes:
                              description: What the files take, in bytes.
                              format: int64
                              type: integer
                          required:
                          - id
                          - kind
                          - usedBytes
                          type: object
                        maxItems: 1000
                        type: array
                      range:
                        description: For a range, what deleting its snapshots would
                          free.
                        properties:
                          bytes:
                            description: The bytes that nothing else holds.
                            format: int64
                            type: integer
                          snapshots:
                            description: How many there are.
                            format: int64
                            type: integer
                        required:
                        - bytes
                        - snapshots
                        type: object
                      total:
                        description: All that is in use.
                        properties:
                          claim:
                            description: A volume's claim, as NAMESPACE/NAME.
                            type: string
                          dataBytes:
                            description: What the files or blocks take now.
                            format: int64
                            type: integer
                          name:
                            description: The name in ZFS, or the namespace.
                            type: string
                          reservedBytes:
                            description: What is reserved and not yet written.
                            format: int64
                            type: integer
                          snapshotBytes:
                            description: What only snapshots hold.
                            format: int64
                            type: integer
                          trashBytes:
                            description: What the trash holds.
                            format: int64
                            type: integer
                        required:
                        - dataBytes
                        - name
                        - reservedBytes
                        - snapshotBytes
                        - trashBytes
                        type: object
                    required:
                    - availableBytes
                    - total
                    type: object
                  temperatures:
                    description: The disks that have told their temperature or are
                      asleep.
                    items:
                      description: Temperature is a disk's last reading.
                      properties:
                        asleep:
                          description: The disk was asleep, and was left so.
                          type: boolean
                        celsius:
                          description: In degrees Celsius.
                          format: int64
                          type: integer
                        disk:
                          description: The disk's id in the ZNode's status.
                          type: string
                      required:
                      - disk
                      type: object
                    maxItems: 1024
                    type: array
                type: object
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

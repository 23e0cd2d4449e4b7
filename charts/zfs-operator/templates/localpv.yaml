{{- /*
Helm refuses a release with an object whose CRD the cluster lacks, but looks at a hook only when it runs it.
So the Datasets are hooks exactly when their CRD is new, and none of them can exist yet. They carry Helm's
marks of ownership, so that the next upgrade takes them in as ordinary objects.
*/ -}}
{{- $crdIsNew := not (.Capabilities.APIVersions.Has "zfs-operator.io/v1alpha1/Dataset") -}}
{{- range .Values.localPV }}
{{- $path := .path | default .name }}
---
apiVersion: zfs-operator.io/v1alpha1
kind: Dataset
metadata:
  name: {{ .name | quote }}
  labels:
    {{- include "zfs-operator.labels" "localpv" | nindent 4 }}
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
  annotations:
    meta.helm.sh/release-name: {{ $.Release.Name | quote }}
    meta.helm.sh/release-namespace: {{ $.Release.Namespace | quote }}
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    {{- if $crdIsNew }}
    helm.sh/hook: post-install,post-upgrade
    # The default deletes the object before each run.
    helm.sh/hook-delete-policy: hook-failed
    {{- end }}
spec:
  pool: {{ .pool | quote }}
  path: {{ $path | quote }}
  {{- with .properties }}
  properties:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: {{ .name | quote }}
  labels:
    {{- include "zfs-operator.labels" "localpv" | nindent 4 }}
provisioner: zfs.csi.openebs.io
parameters:
  {{- $poolname := printf "%s/%s" (.poolName | default .pool) $path }}
  {{- merge (dict "poolname" $poolname) (.parameters | default dict) (dict "fstype" "zfs") | toYaml | nindent 2 }}
reclaimPolicy: {{ .reclaimPolicy | default "Delete" }}
allowVolumeExpansion: true
volumeBindingMode: WaitForFirstConsumer
allowedTopologies:
  # The one key that the driver always reports with the node's name, whatever its ALLOWED_TOPOLOGIES.
  - matchLabelExpressions:
      - key: openebs.io/nodename
        values: [{{ .nodeName | quote }}]
{{- end }}

{{/* Takes the component's name. Selectors use these, so they hold nothing that changes in an upgrade. */}}
{{- define "zfs-operator.labels" -}}
app.kubernetes.io/name: zfs-operator
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "zfs-operator.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

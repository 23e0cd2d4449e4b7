{{- $metrics := include "zfs-operator.metrics" . | fromYaml -}}
{{- $labels := include "zfs-operator.labels" "monitoring" | fromYaml -}}
{{- if and (not $metrics.enabled) (or $metrics.podMonitor.enabled $metrics.prometheusRule.enabled) }}
{{- fail "metrics.podMonitor and metrics.prometheusRule need metrics.enabled=true" }}
{{- end }}
{{- if $metrics.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: zfs-operator
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge dict ($metrics.podMonitor.labels | default dict) $labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: zfs-operator
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [agent, manager]}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ $metrics.podMonitor.interval }}
      # The manager's label node names the node that a series is about, whatever the target is labelled with.
      honorLabels: true
{{- end }}
{{- if $metrics.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: zfs-operator
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge dict ($metrics.prometheusRule.labels | default dict) $labels | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- if $metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: zfs-operator-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge dict ($metrics.dashboard.labels | default dict) $labels (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  zfs-operator.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}

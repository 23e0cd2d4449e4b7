{{- $agent := .Values.agent -}}
{{- $metrics := include "zfs-operator.metrics" . | fromYaml -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: zfs-operator-agent
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "zfs-operator.labels" "agent" | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "zfs-operator.labels" "agent" | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # A node must never have two agents.
      maxSurge: 0
      maxUnavailable: 1
  template:
    metadata:
      labels:
        {{- include "zfs-operator.labels" "agent" | nindent 8 }}
      {{- with $agent.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: zfs-operator-agent
      # The agent enters the mount namespace of the host's PID 1, so it needs no volumes.
      hostPID: true
      hostNetwork: true
      # Lets a running zpool create finish.
      terminationGracePeriodSeconds: 180
      nodeSelector:
        zfs-operator.io/storage: "true"
      {{- with $agent.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $agent.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: agent
          {{- include "zfs-operator.image" . | nindent 10 }}
          args:
            - agent
            - --node-name=$(NODE_NAME)
            - --namespace=$(POD_NAMESPACE)
            - --health-address=127.0.0.1:{{ int $agent.healthPort }}
            - --replication-port={{ $agent.replicationPort | default 9734 | int }}
            {{- if $metrics.enabled }}
            # The brackets suit an address of either family.
            - --metrics-address=[$(NODE_IP)]:{{ int $metrics.agentPort }}
            {{- end }}
            {{- /* An upgrade with --reuse-values may not have the key. */}}
            {{- if hasKey $agent "maxDatasets" }}
            - --max-datasets={{ int $agent.maxDatasets }}
            {{- end }}
            {{- with $agent.resync }}
            - --resync={{ . }}
            {{- end }}
            {{- if $agent.verbose }}
            - --verbose
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          {{- if $metrics.enabled }}
            - name: NODE_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
          ports:
            - name: metrics
              containerPort: {{ int $metrics.agentPort }}
          {{- end }}
          securityContext:
            privileged: true
            runAsUser: 0
            runAsGroup: 0
          terminationMessagePolicy: FallbackToLogsOnError
          startupProbe:
            httpGet: {host: 127.0.0.1, port: {{ int $agent.healthPort }}, path: /healthz}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 150
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: {{ int $agent.healthPort }}, path: /healthz}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 6
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: {{ int $agent.healthPort }}, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 6
          {{- with $agent.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}

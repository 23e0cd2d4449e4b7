{{- $manager := .Values.manager -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: zfs-operator-manager
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "zfs-operator.labels" "manager" | nindent 4 }}
spec:
  replicas: {{ int $manager.replicas }}
  selector:
    matchLabels:
      {{- include "zfs-operator.labels" "manager" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "zfs-operator.labels" "manager" | nindent 8 }}
      {{- with $manager.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: zfs-operator-manager
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      {{- with $manager.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $manager.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $manager.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $manager.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: manager
          {{- include "zfs-operator.image" . | nindent 10 }}
          args:
            - manager
            - --namespace=$(POD_NAMESPACE)
            - --health-address=:8081
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: health
              containerPort: 8081
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          startupProbe:
            httpGet: {port: health, path: /healthz}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 150
          livenessProbe:
            httpGet: {port: health, path: /healthz}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 4
          readinessProbe:
            httpGet: {port: health, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 6
          {{- with $manager.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}

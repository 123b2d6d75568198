{{- if .Values.serviceMonitor.enabled }}
# Metrics need no token, so they stay off the API's Service, which may face the internet.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "duehook.name" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "duehook.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  # A pod that has lost the store is not ready, and its metrics say why.
  publishNotReadyAddresses: true
  selector:
    {{- include "duehook.selector" . | nindent 4 }}
  ports:
    - { name: metrics, port: 9464, targetPort: metrics }
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "duehook.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) (include "duehook.labels" . | fromYaml) (.Values.serviceMonitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "duehook.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # Otherwise the operator's `service` label displaces that of duehook_service_up.
      honorLabels: true
      relabelings:
        # The alert rules and the dashboard look for this job.
        - { action: replace, targetLabel: job, replacement: duehook }
{{- end }}

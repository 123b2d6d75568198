apiVersion: v1
kind: Service
metadata:
  name: {{ include "duehook.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "duehook.labels" . | nindent 4 }}
    app.kubernetes.io/component: api
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "duehook.selector" . | nindent 4 }}
    app.kubernetes.io/component: api
  ports:
    - { name: http, port: {{ int .Values.service.port }}, targetPort: http }

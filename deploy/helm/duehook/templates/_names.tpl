{{/* Short enough for the longest suffix, "-metrics", to fit in a DNS label. */}}
{{- define "duehook.name" -}}
{{- $name := contains "duehook" .Release.Name | ternary .Release.Name (print .Release.Name "-duehook") -}}
{{- $name | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{- define "duehook.selector" -}}
app.kubernetes.io/name: duehook
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "duehook.labels" -}}
{{ include "duehook.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ print .Chart.Name "-" .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* It stops at ".svc", so that it holds whatever the cluster's domain is. */}}
{{- define "duehook.serviceUrl" -}}
http://{{ include "duehook.name" . }}.{{ .Release.Namespace }}.svc
{{- if ne (int .Values.service.port) 80 }}:{{ int .Values.service.port }}{{ end }}
{{- end }}

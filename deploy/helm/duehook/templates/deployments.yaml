{{- range $role, $values := pick .Values "api" "worker" }}
{{- $preStopSeconds := eq $role "api" | ternary 5 0 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "duehook.name" $ }}-{{ $role }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "duehook.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $role }}
spec:
  {{- /* With a count here, each upgrade would undo the autoscaler's work. */}}
  {{- if not $values.autoscaling.enabled }}
  replicas: {{ int $values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      {{- include "duehook.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
  template:
    metadata:
      labels:
        {{- include "duehook.selector" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $role }}
      {{- $annotations := deepCopy ($values.podAnnotations | default dict) }}
      {{- /* With both ways of being found, a pod could be scraped twice. */}}
      {{- if not $.Values.serviceMonitor.enabled }}
      {{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" "9464") }}
      {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Any pre-stop wait, DUEHOOK_SHUTDOWN_GRACE, and time to record what it cut off.
      terminationGracePeriodSeconds: {{ add $preStopSeconds $.Values.settings.shutdownGraceSeconds 10 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "duehook.selector" $ | nindent 14 }}
              app.kubernetes.io/component: {{ $role }}
      {{- range $field, $value := pick $values "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with $.Values.extraVolumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: duehook
          image: {{ print $.Values.image.repository ":" ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          env:
            - name: DUEHOOK_ROLES
              value: {{ $role }}
            {{- include "duehook.env" $ | trim | nindent 12 }}
          ports:
            - { name: http, containerPort: 8080 }
            - { name: metrics, containerPort: 9464 }
          # Migrations run before the node answers.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          {{- with $preStopSeconds }}
          lifecycle:
            # Requests keep coming until every proxy has heard that the pod is leaving.
            preStop:
              sleep: { seconds: {{ . }} }
          {{- end }}
          {{- with $values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with $.Values.extraVolumeMounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
{{- end }}

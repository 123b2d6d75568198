# docs/deployment.md explains the chart, and docs/configuration.md every setting of a node.

image:
  # Required: where you pushed the image of deploy/Dockerfile.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# A Secret in the release's namespace. The chart never makes one, so Helm's history holds no secret.
# Required keys: DUEHOOK_DATABASE_URL, DUEHOOK_ADMIN_TOKEN, DUEHOOK_MASTER_KEY.
# PostgreSQL's certificate is verified, unless its URL has another `sslmode`.
# Optional keys: DUEHOOK_AMQP_URL, DUEHOOK_REDIS_URL, DUEHOOK_MASTER_KEY_PREVIOUS, DUEHOOK_PROXY,
# OTEL_EXPORTER_OTLP_HEADERS.
existingSecret: duehook

settings:
  # The base of a JWT's issuer, and of the URLs at which receivers report on long work.
  # Empty means the API Service's URL, which only receivers inside the cluster can reach.
  publicUrl: ""
  # Private networks that deliveries may reach.
  allowNets: []
  encryptPayloads: true
  # Empty leaves these three to the node's defaults.
  retention: ""
  deadRetention: ""
  auditRetention: ""
  # An OpenTelemetry collector that takes OTLP over HTTP. Empty means no traces.
  otlpEndpoint: ""
  # The pods' termination grace period follows this.
  shutdownGraceSeconds: 20
  logFormat: json

# Further variables for every node, as NAME: value.
extraEnv: {}
# For the files that a setting names, such as DUEHOOK_SERVICE_CA_FILE.
extraVolumes: []
extraVolumeMounts: []

service:
  type: ClusterIP
  port: 80
  annotations: {}

api:
  # Ignored while autoscaling is enabled.
  replicas: 2
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 4
    targetCPUUtilizationPercentage: 70
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  resources:
    requests: { cpu: 250m, memory: 256Mi }
    # No CPU limit: throttling would make jobs late.
    limits: { memory: 1Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

worker:
  replicas: 2
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 6
    targetCPUUtilizationPercentage: 70
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  resources:
    requests: { cpu: 500m, memory: 256Mi }
    limits: { memory: 1Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# It needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  # Those by which your Prometheus selects ServiceMonitors.
  labels: {}

# The whole cluster on one machine. Run ./make-env once, then: docker compose up --detach
# With Prometheus and Grafana: docker compose --profile monitoring up --detach
name: duehook

x-settings: &settings
  # The services speak no TLS, and only this file's own network reaches them.
  DUEHOOK_DATABASE_URL: postgres://duehook:${POSTGRES_PASSWORD:?run ./make-env}@postgres:5432/duehook?sslmode=disable
  DUEHOOK_AMQP_URL: amqp://duehook:${RABBITMQ_PASSWORD:?run ./make-env}@rabbitmq:5672/%2f
  DUEHOOK_REDIS_URL: redis://:${REDIS_PASSWORD:?run ./make-env}@redis:6379
  DUEHOOK_ADMIN_TOKEN: ${DUEHOOK_ADMIN_TOKEN:?run ./make-env}
  DUEHOOK_MASTER_KEY: ${DUEHOOK_MASTER_KEY:?run ./make-env}
  DUEHOOK_PUBLIC_URL: ${DUEHOOK_PUBLIC_URL:-http://localhost:8080}
  DUEHOOK_ALLOW_NETS: ${DUEHOOK_ALLOW_NETS:-}
  DUEHOOK_METRICS_LISTEN: 0.0.0.0:9464
  DUEHOOK_LOG_FORMAT: json

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits:
    nofile: 65536
  # DUEHOOK_SHUTDOWN_GRACE, and time to record what it cut off.
  stop_grace_period: 30s
  depends_on:
    postgres: { condition: service_healthy }
    rabbitmq: { condition: service_healthy }
    redis: { condition: service_started }

services:
  api:
    <<: *node
    environment:
      <<: *settings
      DUEHOOK_ROLES: api
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: *node
    environment:
      <<: *settings
      DUEHOOK_ROLES: worker
    deploy:
      replicas: 2

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, --shared_buffers=1GB, --max_wal_size=4GB]
    shm_size: 256m
    environment:
      POSTGRES_USER: duehook
      POSTGRES_DB: duehook
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./make-env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the temporary server of the first start does not serve.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=duehook]
      interval: 5s
      start_period: 60s

  rabbitmq:
    image: rabbitmq:4.2
    restart: unless-stopped
    # It finds its data by its host name.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: duehook
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?run ./make-env}
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    healthcheck:
      # Run as root during the first start, rabbitmq-diagnostics can take the server's cookie file.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/5672"]
      interval: 5s
      start_period: 60s

  # Nothing in it needs to outlive a restart.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run ./make-env}"]

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    profiles: [monitoring]
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run ./make-env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/duehook.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

volumes:
  postgres:
  rabbitmq:
  prometheus:
  grafana:

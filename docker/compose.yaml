# A standing cluster on one machine. docs/how-to/docker.md has the commands and the settings.
name: rl-tuner

x-required: # an empty password would leave Grafana with its default one
  - ${RAY_AUTH_TOKEN:?put a random one in docker/.env, as docs/how-to/docker.md shows}
  - ${GRAFANA_PASSWORD:?put a random one in docker/.env, as docs/how-to/docker.md shows}

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local} # rotated, unlike the default

x-node: &node
  <<: *service
  # No `image`: services that build one name at the same time can collide.
  build: {context: .., dockerfile: docker/Dockerfile, args: {DEVICE: cpu}}
  entrypoint: [tini, --, python, /opt/node.py]
  environment:
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN_PATH: /run/secrets/ray_token
    RAY_JOB_STOP_WAIT_TIME_S: "35" # Ray would kill a stopped job's driver after 3 s
    TUNER_HOME: /studies
  secrets: [ray_token]
  volumes: ["studies:/studies"]
  shm_size: 512m # holds the object store
  stop_grace_period: 60s

# No `depends_on`: it would stop the workers before the head's drivers had saved their trials.
x-worker: &worker
  <<: *node
  command:
    - --address=head:6379
    - --dashboard-agent-listen-port=52365
    - --object-store-memory=268435456
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import urllib.request as r; r.urlopen("http://127.0.0.1:52365/api/local_raylet_healthz")
    start_period: 2m

services:
  head:
    <<: *node
    command:
      - --head
      - --port=6379
      - --dashboard-host=0.0.0.0
      - --dashboard-port=8265
      - --num-cpus=0 # drivers only, so that no trial can take the head's memory
      - --object-store-memory=268435456
    ports: ["127.0.0.1:${DASHBOARD_PORT:-8265}:8265"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:8265/api/gcs_healthz")
      start_period: 2m

  # Without limits, every replica would offer Ray the whole machine.
  worker:
    <<: *worker
    deploy:
      replicas: ${WORKERS:-1}
      resources:
        limits: {cpus: "${WORKER_CPUS:-2}", memory: "${WORKER_MEMORY:-6g}"}

  gpu-worker:
    <<: *worker
    build: {context: .., dockerfile: docker/Dockerfile, args: {DEVICE: "${GPU_DEVICE:-cuda}"}}
    profiles: [gpu]
    deploy:
      replicas: ${GPU_WORKERS:-1}
      resources:
        limits: {cpus: "${GPU_WORKER_CPUS:-4}", memory: "${GPU_WORKER_MEMORY:-16g}"}
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  # Not published: it would show without a login what Ray keeps behind the token.
  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    user: nobody
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.size=2GB
      - --web.listen-address=0.0.0.0:9090
    secrets: [ray_token]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - metrics:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  # No volume for its database, so a new container takes the password as it is now.
  grafana:
    <<: *service
    image: grafana/grafana:12.2.0
    user: "472"
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/studies.json
      # Each of the rest stops a call to the internet.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PLUGIN_ADMIN_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    secrets: [grafana_password]
    volumes:
      - ./grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      start_period: 1m

# From variables, which Compose copies in as files that any user of the container can read.
# A `file` is mounted with its owner and mode on the host, and so is unreadable or not private.
secrets:
  ray_token: {environment: RAY_AUTH_TOKEN}
  grafana_password: {environment: GRAFANA_PASSWORD}

volumes:
  studies:
  metrics:

# export UNBRAID_API_KEYS=$(openssl rand -hex 24) UNBRAID_REDIS_PASSWORD=$(openssl rand -hex 24)
# docker compose up --detach --scale worker=3

x-unbraid: &unbraid
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 1h # Each part stops by itself once UNBRAID_DRAIN_SECONDS have passed.
  cap_drop: [ALL]
  depends_on:
    redis:
      condition: service_healthy

# A name without a value is passed on from the shell or from .env, if it is set there.
x-settings: &settings
  UNBRAID_REDIS_URL: redis://:${UNBRAID_REDIS_PASSWORD:?set it to letters and digits}@redis:6379/0
  UNBRAID_WORKERS: ${UNBRAID_WORKERS:-2}
  UNBRAID_STORAGE_URL: # S3, or a folder that you mount into the API and the workers.
  UNBRAID_LOG_LEVEL:
  UNBRAID_RETENTION_DAYS:
  UNBRAID_JOB_SECONDS:
  UNBRAID_LEASE_SECONDS:
  UNBRAID_DRAIN_SECONDS:
  UNBRAID_UPLOAD_SECONDS:
  UNBRAID_STALL_SECONDS:
  UNBRAID_MAX_UPLOAD_BYTES:
  UNBRAID_MAX_JSON_BYTES:
  UNBRAID_MAX_ROWS:
  UNBRAID_MAX_COLUMNS:
  UNBRAID_MAX_QUEUED_JOBS:
  UNBRAID_MAX_STORED_BYTES:

services:
  api:
    <<: *unbraid
    environment:
      <<: *settings
      UNBRAID_API_KEYS: # Without keys here or in the next, the API refuses to start.
      UNBRAID_OWNER_KEYS:
      UNBRAID_PREDICT_KEYS:
      UNBRAID_FORMER_KEYS:
      UNBRAID_PATH_PREFIX:
      UNBRAID_REDIS_FOLDER: /redis
    volumes:
      - redis-data:/redis:ro # Only to see how full its disk is.
    ports:
      - "${UNBRAID_PUBLISH:-127.0.0.1:8000}:8000" # Plain HTTP, so by default for a local proxy.

  worker:
    <<: *unbraid
    command: [worker]
    environment: *settings
    healthcheck:
      disable: true # It has no port: the API's /readyz counts the live workers.

  redis:
    image: redis:8-alpine
    command: >-
      redis-server --requirepass ${UNBRAID_REDIS_PASSWORD:?set it to letters and digits}
      --appendonly yes --appendfsync always --auto-aof-rewrite-min-size 256mb --save ""
      --maxmemory ${UNBRAID_REDIS_MEMORY_BYTES:-2147483648} --maxmemory-policy noeviction
    environment:
      REDISCLI_AUTH: ${UNBRAID_REDIS_PASSWORD:?set it to letters and digits}
    restart: unless-stopped
    volumes:
      - redis-data:/data
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      retries: 150

volumes:
  redis-data:

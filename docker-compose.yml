# export UNBRAID_API_KEYS=$(openssl rand -hex 24) UNBRAID_REDIS_PASSWORD=$(openssl rand -hex 24)
# docker compose up --detach --scale worker=3

x-unbraid: &unbraid
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  depends_on:
    redis:
      condition: service_healthy

x-redis-url: &redis-url
  UNBRAID_REDIS_URL: redis://:${UNBRAID_REDIS_PASSWORD:?set it to letters and digits}@redis:6379/0

services:
  api:
    <<: *unbraid
    environment:
      <<: *redis-url
      UNBRAID_API_KEYS: ${UNBRAID_API_KEYS:?set it to one or more keys, separated by commas}
    ports:
      - "8000:8000"

  worker:
    <<: *unbraid
    command: [worker]
    environment:
      <<: *redis-url
      UNBRAID_WORKERS: ${UNBRAID_WORKERS:-2}
    healthcheck:
      disable: true # It has no port: the API's /readyz counts the live workers.

  redis:
    image: redis:8-alpine
    command: >-
      redis-server --requirepass ${UNBRAID_REDIS_PASSWORD:?set it to letters and digits}
      --appendonly yes --appendfsync always --auto-aof-rewrite-min-size 256mb --save ""
      --maxmemory-policy noeviction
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

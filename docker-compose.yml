# Adds Vigil, Redis and Postgres to a running "datahub docker quickstart". See docs/deployment.md.
name: vigil

services:
  vigil:
    build: .
    image: datahub-vigil
    restart: unless-stopped
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    # Any other VIGIL_* setting can go in this file.
    env_file:
      - path: .env
        required: false
    environment:
      DATAHUB_GMS_PROTOCOL: ${DATAHUB_GMS_PROTOCOL:-http}
      DATAHUB_GMS_HOST: ${DATAHUB_GMS_HOST:-datahub-gms}
      DATAHUB_GMS_PORT: ${DATAHUB_GMS_PORT:-8080}
      DATAHUB_GMS_TOKEN: ${DATAHUB_GMS_TOKEN:-}
      DATAHUB_SYSTEM_CLIENT_ID: ${DATAHUB_SYSTEM_CLIENT_ID:-}
      DATAHUB_SYSTEM_CLIENT_SECRET: ${DATAHUB_SYSTEM_CLIENT_SECRET:-}
      # Set it to nothing for a DataHub without Kafka, and Vigil polls GMS.
      KAFKA_BOOTSTRAP_SERVER: ${KAFKA_BOOTSTRAP_SERVER-broker:29092}
      SCHEMA_REGISTRY_URL: ${SCHEMA_REGISTRY_URL:-}
      METADATA_CHANGE_LOG_VERSIONED_TOPIC_NAME: ${METADATA_CHANGE_LOG_VERSIONED_TOPIC_NAME:-}
      VIGIL_HTTP_TOKEN: ${VIGIL_HTTP_TOKEN:?set it in .env to the output of openssl rand -hex 32}
      VIGIL_POSTGRES_URL: postgres://vigil:${POSTGRES_PASSWORD:?set it in .env to the output of openssl rand -hex 32}@vigil-postgres/vigil
      VIGIL_REDIS_URL: redis://vigil-redis:6379
    ports: ["127.0.0.1:8420:8420"]
    networks: [datahub, stores]
    depends_on:
      vigil-postgres: { condition: service_healthy }
      vigil-redis: { condition: service_healthy }

  # The prefix keeps these names apart from any "postgres" or "redis" on DataHub's network.
  vigil-postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: vigil
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env to the output of openssl rand -hex 32}
    healthcheck:
      # Over TCP, since the server that runs during first set-up listens only on a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, vigil]
      interval: 5s
      retries: 12
    volumes: [postgres:/var/lib/postgresql/data]
    networks: [stores]

  vigil-redis:
    image: redis:7-alpine
    restart: unless-stopped
    command: [redis-server, --maxmemory-policy, noeviction, --appendonly, "yes"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 12
    volumes: [redis:/data]
    networks: [stores]

networks:
  datahub:
    name: ${DATAHUB_NETWORK:-datahub_network}
    external: true
  stores:
    internal: true

volumes:
  postgres:
  redis:

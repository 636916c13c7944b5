# Postgres and the daemon on one machine; see docs/deployment.md.
# Set the variables in the environment, or in a file named .env beside this one.
# The default password is fit only for ports on loopback, as these are.

services:
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17}
    restart: unless-stopped
    environment:
      # From Postgres 18 on, the image has another default, and refuses a volume here without this.
      PGDATA: /var/lib/postgresql/data
      POSTGRES_USER: tidemark
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-tidemark}
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256m
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tidemark]
      interval: 2s
      retries: 60

  tidemark:
    build: &build
      context: .
      args:
        GO_IMAGE: ${GO_IMAGE:-golang:1.26}
        BASE_IMAGE: ${BASE_IMAGE:-scratch}
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      TIDEMARK_CONFIG: /etc/tidemark/tidemark.yaml
      TIDEMARK_DATABASE_URL: postgres://tidemark@postgres/tidemark
      PGPASSWORD: ${POSTGRES_PASSWORD:-tidemark}
      TIDEMARK_NETWORK: ${TIDEMARK_NETWORK:-}
      TIDEMARK_HORIZON_URL: ${TIDEMARK_HORIZON_URL:-}
      # No token has a default: without one, its routes are closed.
      TIDEMARK_ADMIN_TOKEN: ${TIDEMARK_ADMIN_TOKEN:-}
      TIDEMARK_INGEST_TOKEN: ${TIDEMARK_INGEST_TOKEN:-}
    ports: ["127.0.0.1:${TIDEMARK_PORT:-9470}:9470"]
    volumes: ["${TIDEMARK_YAML:-./deploy/tidemark.yaml}:/etc/tidemark/tidemark.yaml:ro"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  # A stand-in for Horizon at http://simulator:8000, with --profile simulator.
  simulator:
    profiles: [simulator]
    build: *build
    command: [simulate, "--listen=:8000", --interval=1s]
    healthcheck: {disable: true}

volumes:
  postgres:

# docs/deployment.md says what to put in .env.
name: twmonitor

x-twmonitor: &twmonitor
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true # reaps the orphans that jobs leave
  restart: unless-stopped
  env_file: .env
  environment:
    TWMONITOR_DATABASE_URL: postgres://twmonitor:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/twmonitor
    TWMONITOR_BROKER_URL: redis://redis:6379/0
    TWMONITOR_SECRET_KEY: ${TWMONITOR_SECRET_KEY:?set it in deploy/.env}
    POSTGRES_PASSWORD: "" # or jobs would inherit it from .env
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  web:
    <<: *twmonitor
    command: [web, --host, 0.0.0.0]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck: # also fails when the scheduler or PostgreSQL does
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 15s
      timeout: 10s
      start_period: 30s

  scheduler:
    <<: *twmonitor
    command: [scheduler]
    stop_grace_period: 30s # it sends its last alerts

  worker:
    <<: *twmonitor
    command: [worker, --slots, "8", --stop-timeout, "3600"]
    stop_grace_period: 61m # a minute over --stop-timeout, to end and record what still runs
    volumes: ["./project:/project"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: twmonitor
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck: # over TCP, as the image's first start runs a passing server on the socket alone
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, twmonitor]
      interval: 5s
      start_period: 30s

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  database:

# No secret has a default. docs/deploy.md shows how to make the .env file.
name: forgetd

x-environment: &environment
  FORGETD_DATABASE_URL: postgresql://forgetd:${POSTGRES_PASSWORD:?see docs/deploy.md}@postgres:5432/forgetd
  FORGETD_BROKER_URL: redis://:${REDIS_PASSWORD:?see docs/deploy.md}@redis:6379/0
  FORGETD_MASTER_KEY: ${FORGETD_MASTER_KEY:?see docs/deploy.md}
  FORGETD_NEW_MASTER_KEY:  # passed on if it is set

x-after-migration: &after-migration
  migrate: {condition: service_completed_successfully}
  redis: {condition: service_healthy}

x-worker: &worker
  build: {context: ., target: worker}
  command: [forgetd, worker]
  init: true
  restart: unless-stopped
  stop_grace_period: 1m
  env_file: [{path: store.env, required: false}, {path: service.env, required: false}, {path: worker.env, required: false}]
  environment: *environment
  depends_on: *after-migration
  volumes:
    - data:/data
    - hub-cache:/cache
    - ${MODEL_FOLDERS:-./model-folders}:/models:ro
  healthcheck:
    test: [CMD, forgetd, worker, --check]
    interval: 30s
    timeout: 20s
    start_period: 1m

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: forgetd
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deploy.md}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP: the image's first, temporary server listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, forgetd]
      interval: 5s
      retries: 12

  redis:
    image: redis:8
    restart: unless-stopped
    # It holds only wake-ups, which the workers send again, so it saves nothing.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?see docs/deploy.md}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see docs/deploy.md}
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      retries: 12

  migrate:
    build: {context: ., target: api}
    command: [forgetd, migrate]
    environment: *environment
    depends_on:
      postgres: {condition: service_healthy}
    volumes: [data:/data]

  api:
    build: {context: ., target: api}
    command: [forgetd, serve, --host, 0.0.0.0, --port, "8000"]
    init: true
    restart: unless-stopped
    env_file: [{path: store.env, required: false}, {path: service.env, required: false}]
    environment:
      <<: *environment
      FORGETD_ADMIN_KEY: ${FORGETD_ADMIN_KEY:?see docs/deploy.md}
    depends_on: *after-migration
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]
    volumes:
      - data:/data
      - ${MODEL_FOLDERS:-./model-folders}:/models:ro
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/readyz', trust_env=False).raise_for_status()"]
      interval: 10s
      timeout: 10s
      start_period: 30s

  worker: *worker

  # It answers only the API, which finds it through the database.
  inference:
    <<: *worker
    command: [forgetd, inference, --host, 0.0.0.0, --port, "8001"]
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8001/healthz', trust_env=False).raise_for_status()"]
      interval: 10s
      timeout: 10s
      start_period: 30s

  # One worker for each GPU, in place of `worker`: docker compose --profile gpu up --scale worker=0
  worker-gpu:
    <<: *worker
    profiles: [gpu]
    command: [forgetd, worker, --per-gpu]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

volumes:
  postgres:
  data:
  hub-cache:

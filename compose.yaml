# The API and two workers, on PostgreSQL and S3. docs/cluster.md says what to put in .env.
name: ginitree

x-ginitree: &ginitree
  build: .
  restart: unless-stopped
  environment:
    GINITREE_API_KEY: ${GINITREE_API_KEY:?see docs/cluster.md}
    GINITREE_SIGNING_KEY: ${GINITREE_SIGNING_KEY:?see docs/cluster.md}
    GINITREE_DATABASE_URL: postgresql://ginitree:${POSTGRES_PASSWORD:?see docs/cluster.md}@database/ginitree
    GINITREE_STORAGE_URL: s3://ginitree
    AWS_ENDPOINT: http://storage:8333
    AWS_ACCESS_KEY_ID: ginitree
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?see docs/cluster.md}
  depends_on:
    database:
      condition: service_healthy
    storage:
      condition: service_healthy

services:
  api:
    <<: *ginitree
    command: [serve, --no-run-jobs, --workers, "2"]
    ports: ["8000:8000"]

  worker:
    <<: *ginitree
    command: [worker]
    healthcheck:
      disable: true # The image's check asks the API.
    deploy:
      replicas: 2

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: ginitree
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ginitree]
      interval: 2s
      retries: 30

  storage:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command: [server, -s3, -dir=/data, -ip=127.0.0.1, -ip.bind=127.0.0.1, -s3.ip.bind=0.0.0.0, -master.telemetry=false]
    environment:
      AWS_ACCESS_KEY_ID: ginitree
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET}
    volumes: ["storage:/data"]
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      retries: 30

volumes:
  database:
  storage:

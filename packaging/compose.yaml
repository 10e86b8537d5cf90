# A cluster on one machine. This file has not been run by the project's tests. See docs/install.md.
name: varve

x-keys: &keys
  AWS_ACCESS_KEY_ID: varve
  AWS_SECRET_ACCESS_KEY: ${CLUSTER_PASSWORD:?set CLUSTER_PASSWORD to letters and digits}

x-node: &node
  build: ..
  restart: on-failure
  stop_grace_period: 1m
  depends_on:
    catalog: {condition: service_healthy}
    bucket: {condition: service_completed_successfully}
  environment:
    <<: *keys
    VARVE_CATALOG: postgres://varve:${CLUSTER_PASSWORD}@catalog/varve
    VARVE_STORE: s3://varve/?endpoint=http://store:8333
    VARVE_CLUSTER_LISTEN: ":7441"
    VARVE_MEMORY: 1GiB

services:
  catalog:
    image: postgres:18
    environment:
      POSTGRES_USER: varve
      POSTGRES_PASSWORD: ${CLUSTER_PASSWORD}
    volumes: ["catalog:/var/lib/postgresql"]
    healthcheck: {test: "pg_isready -h 127.0.0.1 -U varve", interval: 2s, retries: 30}

  store:
    image: chrislusf/seaweedfs:4.18
    command: server -dir=/data -ip=store -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=1000 -s3
    environment: *keys
    volumes: ["store:/data"]
    healthcheck: {test: "nc -z store 8333", interval: 2s, retries: 30}

  bucket:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [sh, -c, "echo 's3.bucket.create -name varve' | weed shell -master=store:9333"]
    depends_on:
      store: {condition: service_healthy}

  writer:
    <<: *node
    command: serve --roles writer
    ports: ["127.0.0.1:7440:7440", "127.0.0.1:7432:7432"]

  reader:
    <<: *node
    command: serve --roles reader
    deploy: {replicas: 3}

  worker:
    <<: *node
    command: serve --roles worker

volumes:
  catalog:
  store:

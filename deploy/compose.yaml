# A head and two workers on one machine. From this folder:
#
#   export RAY_AUTH_TOKEN=$(python3 -c 'import secrets; print(secrets.token_hex(32))')
#   docker compose up --build --detach
#   docker compose exec head comity run cvi --address head:6379 --out first
#   docker compose cp head:/work/first .
name: comity

x-node: &node
  image: comity:0.2.0
  init: true
  shm_size: 1gb
  networks: [cluster]
  environment:
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set RAY_AUTH_TOKEN to a long random secret}

services:
  head:
    <<: *node
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [start-ray.sh, head, --object-store-memory=500000000]
    volumes: [runs:/work]
    healthcheck:
      test: [CMD, ray, health-check, --address=head:6379]
      interval: 5s
      retries: 24

  worker:
    <<: *node
    pull_policy: never
    command: [start-ray.sh, worker, "head:6379", --object-store-memory=500000000]
    restart: on-failure
    depends_on:
      head:
        condition: service_healthy
    deploy:
      replicas: 2

networks:
  # No port is published, and nothing inside can reach out.
  cluster:
    internal: true

volumes:
  runs:

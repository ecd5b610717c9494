name: txyard-localstack

services:
  localstack:
    # The last image that starts without an account's token.
    image: localstack/localstack:4.14.0
    ports:
      - 127.0.0.1:4566:4566
    environment:
      DISABLE_EVENTS: '1'
      # Each function runs in a container of its own, which resolves the stores' service names on this network.
      LAMBDA_DOCKER_NETWORK: txyard-localstack
      # The bundles are plain JavaScript, so arm64 need not be emulated.
      LAMBDA_IGNORE_ARCHITECTURE: '1'
      # LocalStack 4.14 rejects the runtime name nodejs26.x, so stack.ts declares nodejs24.x and this maps it to Node 26.
      LAMBDA_RUNTIME_IMAGE_MAPPING: '{"nodejs24.x": "public.ecr.aws/lambda/nodejs:26"}'
      LAMBDA_RUNTIME_ENVIRONMENT_TIMEOUT: '120'
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock
    healthcheck:
      test: [CMD, curl, -fsS, 'http://127.0.0.1:4566/_localstack/health']
      interval: 2s
      retries: 90

  redis:
    image: valkey/valkey:9.0.0-alpine
    command: [valkey-server, --appendonly, 'yes', --maxmemory-policy, noeviction]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 2s
      retries: 30

  postgres:
    image: postgres:17.6-alpine
    environment:
      POSTGRES_USER: txyard
      POSTGRES_PASSWORD: txyard
      POSTGRES_DB: txyard
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, txyard]
      interval: 2s
      retries: 30

networks:
  default:
    name: txyard-localstack

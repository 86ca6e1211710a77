# A whole fleet on one machine. Choose any AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY: SeaweedFS adopts them.
# Choose a SHOTSCRIBE_TOKEN of 16 characters or more too, to sign in to the pages on port 8000.
#   docker compose -f deploy/compose.yaml up --build
name: shotscribe

x-keys: &keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?choose an access key for the store}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?choose a secret key for the store}

x-shotscribe: &shotscribe
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment: &settings
    <<: *keys
    AWS_DEFAULT_REGION: us-east-1
    AWS_ENDPOINT_URL: http://seaweedfs:8333
    CELERY_BROKER_URL: redis://redis:6379/0
    SHOTSCRIBE_VIDEOS: s3://archive/videos

services:
  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    command: >-
      server -dir=/data -ip=seaweedfs -ip.bind=0.0.0.0 -s3 -s3.port.iceberg=0
      -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0
    environment: *keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["store:/data"]
    restart: unless-stopped

  redis:
    image: redis:7-alpine
    command: ["redis-server", "--save", ""] # the queue is rebuilt from the bucket
    restart: unless-stopped

  bucket:
    <<: *shotscribe
    command:
      - python
      - -c
      - |
        import boto3
        s3 = boto3.client("s3")
        if "archive" not in [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]:
            s3.create_bucket(Bucket="archive")
    depends_on: [seaweedfs]
    healthcheck: {disable: true}
    restart: on-failure # until SeaweedFS answers

  worker:
    <<: *shotscribe
    depends_on: [bucket, redis]
    deploy: {replicas: 2}
    stop_grace_period: 15s
    restart: unless-stopped

  web:
    <<: *shotscribe
    command: [shotscribe, serve, --host, 0.0.0.0, --port, "8000", --uploads]
    environment:
      <<: *settings
      SHOTSCRIBE_TOKEN: ${SHOTSCRIBE_TOKEN:?choose a token for the web interface}
    ports: ["127.0.0.1:8000:8000"]
    depends_on: [bucket]
    healthcheck: {disable: true}
    restart: unless-stopped

volumes:
  store:

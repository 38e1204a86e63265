# A local Kafka with the spam filter on it.
#
#   docker compose up                               start it all, and play the sample to the app `demo`
#   docker compose run --rm -T replay < FILE        send a file of your own to the app `spam`
#   docker compose run --rm watch                   see that app's verdicts
#   openssl rand -hex 32 > api-token                once, and then
#   docker compose up api                           ask for its verdicts on port 8080
#
# The sample is model-written, so it has an app of its own and never trains yours.
name: streamnb

x-streamnb: &streamnb
  build: .
  init: true
  environment:
    STREAMNB_BROKERS: kafka:19092
  depends_on:
    kafka:
      condition: service_healthy

services:
  kafka:
    # A crash of 4.3.0 to 4.4.0 can leave a transaction hanging. A volume that one of them made
    # needs it still: set KAFKA_VERSION.
    image: apache/kafka:${KAFKA_VERSION:-4.2.2}
    init: true
    restart: unless-stopped
    ports:
      - "127.0.0.1:9092:9092"
    volumes:
      - kafka:/var/lib/kafka/data
    # Setting any KAFKA_* variable drops all of the image's defaults, so this list is whole.
    environment:
      CLUSTER_ID: c3RyZWFtbmItbG9jYWwtMQ
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "3"
      KAFKA_OFFSETS_RETENTION_MINUTES: "5256000" # ten years: a stack left off keeps its place
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: "3"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  spam-filter:
    <<: *streamnb
    command: [serve, --app, spam]
    restart: unless-stopped
    volumes:
      - state:/var/lib/streamnb

  api:
    <<: *streamnb
    profiles: [api]
    command: [api, --app, spam, --host, 0.0.0.0, --token-file, /run/secrets/api-token]
    restart: unless-stopped
    depends_on: [spam-filter]
    secrets: [api-token]
    ports:
      - "127.0.0.1:8080:8080"

  demo-filter:
    <<: *streamnb
    command: [serve, --app, demo]
    restart: unless-stopped
    volumes:
      - state:/var/lib/streamnb

  demo-replay:
    <<: *streamnb
    command: [replay, --sample, --app, demo, --rate, "40"]

  replay:
    <<: *streamnb
    profiles: [tools]
    entrypoint: [streamnb, replay, --app, spam, "-"]

  watch:
    <<: *streamnb
    profiles: [tools]
    entrypoint: [streamnb, watch, --app, spam]

secrets:
  api-token:
    file: api-token

volumes:
  kafka:
  state:

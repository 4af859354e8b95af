# Feedgate on Airflow's CeleryExecutor. docs/deploying.md tells how to fill deploy/.env, without which nothing starts.
name: feedgate

x-service: &service
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-feedgate: &feedgate
  <<: *service
  image: feedgate:local
  pull_policy: never # Built here, by the service `database-setup`.

x-keys: &keys
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?see docs/deploying.md}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?see docs/deploying.md}

x-settings: &settings
  <<: *keys
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"
  FEEDGATE_STORE: s3://feedgate
  FEEDGATE_S3__ENDPOINT_URL: http://seaweedfs:8333
  FEEDGATE_AIRFLOW__URL: http://api-server:8080
  FEEDGATE_AIRFLOW__USERNAME: admin
  FEEDGATE_AIRFLOW__PASSWORD: ${AIRFLOW_PASSWORD:?see docs/deploying.md}
  FEEDGATE_DASHBOARD_URL: ${DASHBOARD_URL:-http://localhost:8501}

x-airflow-settings: &airflow-settings
  <<: *settings
  AIRFLOW__CORE__EXECUTOR: CeleryExecutor
  AIRFLOW__CORE__DAGS_FOLDER: /opt/feedgate/dags
  AIRFLOW__CORE__LOAD_EXAMPLES: "False"
  AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "False"
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  AIRFLOW__CORE__HOSTNAME_CALLABLE: airflow.utils.net.get_host_ip_address # Where a worker serves its logs.
  AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW_FERNET_KEY:?see docs/deploying.md}
  AIRFLOW__API__SECRET_KEY: ${AIRFLOW_SECRET_KEY:?see docs/deploying.md}
  AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_JWT_SECRET:?see docs/deploying.md}
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://postgres:${POSTGRES_PASSWORD:?see docs/deploying.md}@postgres:5432/postgres
  AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?see docs/deploying.md}@redis:6379/0
  AIRFLOW__CELERY__WORKER_CONCURRENCY: ${WORKER_TASKS:-3}
  AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES: "1"
  AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME: "0.2"
  AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT: "60"
  AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT: "60" # The first tasks come while that API is still being built.

x-airflow: &airflow
  <<: *feedgate
  environment: *airflow-settings
  depends_on:
    redis: {condition: service_started}
    database-setup: {condition: service_completed_successfully}
    bucket-setup: {condition: service_completed_successfully}

services:
  postgres:
    <<: *service
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deploying.md}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 5s
      retries: 24

  redis:
    <<: *service
    image: redis:8
    user: redis
    command: [redis-server, --bind, 0.0.0.0, --port, "6379", --requirepass, "${REDIS_PASSWORD:?see docs/deploying.md}"]

  seaweedfs:
    <<: *service
    image: chrislusf/seaweedfs:4.18
    user: "1000:1000"
    entrypoint: [weed]
    # Its master, volume server and filer take no password, so they stay inside the container.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.peers=none -master.telemetry=false
      -master.volumeSizeLimitMB=1024 -volume.max=0 -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.iceberg=0
    environment: *keys
    volumes: ["store:/data"]
    ports: ["127.0.0.1:8333:8333"]

  database-setup:
    <<: *feedgate
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    restart: "no"
    command: [airflow, db, migrate]
    environment: *airflow-settings
    depends_on:
      postgres: {condition: service_healthy}

  bucket-setup:
    <<: *feedgate
    restart: "no"
    command:
      - python
      - -c
      - |
        import boto3, botocore.config, os
        patient = botocore.config.Config(retries={"mode": "standard", "max_attempts": 12})
        s3 = boto3.client("s3", endpoint_url=os.environ["FEEDGATE_S3__ENDPOINT_URL"], config=patient)
        if "feedgate" not in [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]:
            s3.create_bucket(Bucket="feedgate")
    environment: *settings
    depends_on: [seaweedfs]

  api-server:
    <<: *airflow
    command:
      - sh
      - -c
      - >-
        umask 077 && printf '{"admin": "%s"}' "$$FEEDGATE_AIRFLOW__PASSWORD" > passwords.json
        && exec airflow api-server --host 0.0.0.0 --port 8080
    environment:
      <<: *airflow-settings
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin # A name and its role.
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: passwords.json
    ports: ["127.0.0.1:8080:8080"]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]

  triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]

  worker:
    <<: *airflow
    # `airflow`, with Feedgate loaded before the tasks are forked.
    command: [python, -m, feedgate.orchestration.warm_airflow, celery, worker]
    deploy: {replicas: 2}
    # The default target of loads. Any worker may take any stage, and the tables must outlive the containers.
    volumes: ["warehouse:/home/feedgate/.feedgate"]

  dashboard:
    <<: *feedgate
    command: [feedgate, dashboard, --address, 0.0.0.0, --port, "8501"]
    environment:
      <<: *settings
      FEEDGATE_ACCESS__SIGN_IN: oidc
      FEEDGATE_ACCESS__GRANTS: '[{"role": "admin", "users": ["${ADMIN_EMAIL:?see docs/deploying.md}"]}]'
      FEEDGATE_ACCESS__OIDC__METADATA_URL: ${OIDC_METADATA_URL:?see docs/deploying.md}
      FEEDGATE_ACCESS__OIDC__CLIENT_ID: ${OIDC_CLIENT_ID:?see docs/deploying.md}
      FEEDGATE_ACCESS__OIDC__CLIENT_SECRET: ${OIDC_CLIENT_SECRET:?see docs/deploying.md}
      FEEDGATE_ACCESS__OIDC__COOKIE_SECRET: ${COOKIE_SECRET:?see docs/deploying.md}
    ports: ["127.0.0.1:8501:8501"]
    depends_on:
      bucket-setup: {condition: service_completed_successfully}

volumes:
  postgres:
  store:
  warehouse:

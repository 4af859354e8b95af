#!/bin/sh
# Writes the settings that compose.yaml asks for to a new file, with random secrets:
#   sh deploy/secrets.sh deploy/.env
set -euC
umask 077

{
    for name in S3_ACCESS_KEY S3_SECRET_KEY POSTGRES_PASSWORD REDIS_PASSWORD AIRFLOW_PASSWORD \
        AIRFLOW_SECRET_KEY AIRFLOW_JWT_SECRET COOKIE_SECRET; do
        secret=$(openssl rand -hex 32)
        echo "$name=$secret"
    done
    echo "AIRFLOW_FERNET_KEY=$(openssl rand -base64 32 | tr '+/' '-_')"
    printf '\n# From your identity provider, and the first admin of the dashboard.\n'
    printf '%s=\n' OIDC_METADATA_URL OIDC_CLIENT_ID OIDC_CLIENT_SECRET ADMIN_EMAIL
} > "$1"

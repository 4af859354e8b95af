#!/bin/sh
# Installs Feedgate, Airflow and Celery into an environment of their own. From a clone, with uv on the path:
#   sh deploy/install.sh FOLDER
set -eu

python="$1/bin/python"
uv venv --quiet --allow-existing "$1"
# uv keeps each tested pin that still fits, and adds what Celery, Redis and PostgreSQL need.
grep -v '^-e' requirements-dev.txt > "$1/pins.txt"
uv pip compile pyproject.toml --quiet --extra airflow --extra celery --extra databases --python "$python" \
    --output-file "$1/pins.txt"
uv pip install --quiet --compile-bytecode --python "$python" --requirements "$1/pins.txt" \
    --reinstall-package feedgate .
rm -rf "${1:?}/dags"
cp -R "$("$python" -c 'import feedgate; print(feedgate.__path__[0])')/_app/dags" "$1/dags"

"""An environment in which nothing reads the developer's settings or reaches past loopback."""

import os

_STRAY_PREFIXES = ("FEEDGATE_", "AWS_", "AIRFLOW_", "STREAMLIT_")

SAFE_VARIABLES = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    # A client that was given no endpoint meets a closed loopback port instead of Amazon.
    "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
    "STREAMLIT_BROWSER_GATHER_USAGE_STATS": "false",
    "STREAMLIT_SERVER_HEADLESS": "true",
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "NO_PROXY": "127.0.0.1,localhost",
    "no_proxy": "127.0.0.1,localhost",
}


def make_environment_safe():
    """Changes this process's environment, and so that of every process that it starts."""
    for name in [name for name in os.environ if name.startswith(_STRAY_PREFIXES)]:
        del os.environ[name]
    os.environ.update(SAFE_VARIABLES)

"""What the Airflow behind `feedgate up` imports by name."""


def loopback_address() -> str:
    """Its host name. Airflow's default asks DNS, which can stall, for a name that nothing listens on."""
    return "127.0.0.1"

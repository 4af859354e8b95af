"""Airflow's runs: looking at them, starting and retrying them, and telling others when they end."""

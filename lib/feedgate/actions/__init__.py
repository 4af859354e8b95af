"""What people and schedules ask for. Pages, commands and DAG tasks all call these."""

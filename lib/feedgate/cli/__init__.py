"""The `feedgate` command."""

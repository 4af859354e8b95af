"""Metrics, deadlines, unusual deliveries, alarms and alerts."""

"""The dashboard's widgets and charts. They ask and show; the work is in `actions`."""

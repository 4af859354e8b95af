"""The dashboard's navigation."""

import streamlit as st

from feedgate.ui.brand import show_navigation

show_navigation(
    {
        "": [
            st.Page("pages/overview.py", title="Overview", icon=":material/inbox:", default=True),
            st.Page("pages/files.py", title="Files", icon=":material/folder_open:"),
            st.Page("pages/schemas.py", title="Schemas", icon=":material/difference:"),
            st.Page("pages/feeds.py", title="Feeds", icon=":material/handshake:"),
            st.Page("pages/metrics.py", title="Metrics", icon=":material/monitoring:"),
        ],
        "Pipeline": [
            st.Page("pages/runs.py", title="Runs", icon=":material/play_circle:"),
            st.Page("pages/dispatches.py", title="Dispatches", icon=":material/send:"),
            st.Page("pages/loads.py", title="Loads", icon=":material/table:"),
        ],
        "Records": [
            st.Page("pages/audit.py", title="Audit", icon=":material/fact_check:"),
        ],
    }
)

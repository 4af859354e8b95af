"""How has it been going?"""

import streamlit as st

from feedgate.ui import feedback, url
from feedgate.ui.frame import page
from feedgate.ui.metrics import alerts, behind, board, scorecard

with page("Metrics") as desk:
    tabs = url.tabs([*board.TOPICS, "Scorecard", "CloudWatch", "Alerts"], "Files", resets=["behind"])
    name = next(name for name, tab in tabs.items() if tab.open)
    with tabs[name], feedback.explained():
        if name == "Scorecard":
            scorecard.show_scorecard(desk)
        elif name == "Alerts":
            alerts.show_alerts(desk)
        elif name == "CloudWatch":
            from feedgate.ui.metrics.cloudwatch import show_cloudwatch  # Loads boto3.

            show_cloudwatch(desk)
        elif "behind" in st.query_params:
            behind.show_behind(desk)
        else:
            board.show_board(desk, name)

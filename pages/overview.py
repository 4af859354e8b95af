"""What needs me now?"""

import streamlit as st

from feedgate.ui import attention, figures, services
from feedgate.ui.frame import page

with page("Overview", live=True) as desk:
    decisions, side = st.columns([5, 2], gap="medium")
    with decisions:
        attention.show_decisions(desk)
    with side:
        figures.show_today(desk)
        services.show_services(desk)
    figures.show_health_grid(desk)

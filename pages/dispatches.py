"""What did we ask of GitHub, and what came of it?"""

import streamlit as st

from feedgate.ui.dispatches import detail, listing, sending
from feedgate.ui.frame import page

chosen, is_sending = st.query_params.get("dispatch"), st.query_params.get("view") == "send"
with page("Dispatches", titled=not (chosen or is_sending)) as desk:
    if chosen:
        detail.show_dispatch(desk, chosen)
    elif is_sending:
        sending.show_sending(desk)
    else:
        listing.show_dispatches(desk)

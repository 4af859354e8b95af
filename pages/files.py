"""Where is this file, what is in it, why did it fail?"""

import streamlit as st

from feedgate.ui.files import detail, listing
from feedgate.ui.frame import page

chosen = st.query_params.get("file")
with page("Files", live=True, titled=not chosen) as desk:
    if chosen:
        detail.show_file(desk, chosen)
    else:
        listing.show_files(desk)

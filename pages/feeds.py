"""What do we expect of this partner?"""

import streamlit as st

from feedgate.ui.feeds import detail, listing, onboarding
from feedgate.ui.frame import page

chosen, is_new = st.query_params.get("feed"), "new" in st.query_params
is_list = not (chosen or is_new)
with page("Feeds", live=is_list, titled=is_list) as desk:
    if chosen:
        detail.show_feed(desk, chosen)
    elif is_new:
        onboarding.show_onboarding(desk)
    else:
        listing.show_feeds(desk)

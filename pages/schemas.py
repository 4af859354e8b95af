"""What changed, does it break anything, and what happens if I accept?"""

import streamlit as st

from feedgate.actions import feeds, files, overview
from feedgate.contracts.checking import SCHEMA_QUESTIONS
from feedgate.ui import parts, url
from feedgate.ui.frame import page
from feedgate.ui.schemas import comparison, review, timeline

VIEWS = {"decide": "Decide", "compare": "Compare", "versions": "Versions"}

with page("Schemas") as desk:
    groups = [g for g in overview.failure_groups(*desk) if g.cause.code in SCHEMA_QUESTIONS]
    waiting = [group.feed for group in groups if not group.waits_on_partner]
    names = sorted(
        {*(summary.contract.feed for summary in feeds.summaries(*desk)), *files.feeds_with_files(*desk)}
    )
    if not names:
        advice = "A schema is a feed's columns and their types. Upload a file, or compare two files below."
        with parts.empty_state("difference", "No feed has a schema yet", advice):
            url.link("files", "Go to Files", ":material/folder_open:")
        comparison.show_comparison(desk, None)
        st.stop()
    with st.container(horizontal=True, gap="xsmall"):
        feed = st.selectbox(
            "Feed",
            names,
            format_func=lambda name: f"{name} (needs a decision)" if name in waiting else name,
            width=340,
            label_visibility="collapsed",
            **url.bound(
                "feed", names, (waiting or names)[0], resets=("file", "view", "before", "after", "run")
            ),
        )
        groups = [group for group in groups if group.feed == feed]
        views = [view for view in VIEWS if groups or view != "decide"]
        view = st.segmented_control(
            "View",
            views,
            format_func=VIEWS.__getitem__,
            required=True,
            size="large",
            label_visibility="collapsed",
            **url.bound("view", views, "decide" if groups else "versions"),
        )
    desk = desk.for_feed(feed)
    if view == "decide":
        review.show_review(desk, groups)
    elif view == "compare":
        comparison.show_comparison(desk, feed)
    else:
        timeline.show_timeline(desk, feed)

"""Things that happened, as one trail."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote

import streamlit as st

from feedgate.ui.desk import Desk
from feedgate.ui.text import plain


class Step(NamedTuple):
    at: datetime
    icon: str
    title: str
    detail: str = ""
    note: str = ""
    link: tuple[str, str] | None = None  # A label and an address.


def show_steps(desk: Desk, steps: Iterable[Step]) -> None:
    """Newest first. Of steps with one time, the one given later counts as newer."""
    for step in reversed(sorted(steps, key=lambda step: step.at)):  # noqa: C413
        detail = " · ".join(filter(None, (desk.when(step.at), step.detail)))
        link = ""
        if step.link:
            label = plain(step.link[0]).replace(" ", "&nbsp;")
            link = f"&ensp; [{label}]({quote(step.link[1], safe=':/?=&%')})"
        st.markdown(f"{step.icon} **{plain(step.title)}**{link}  \n:gray[{plain(detail)}]")
        if step.note:
            st.expander("The note", type="compact").text(step.note)

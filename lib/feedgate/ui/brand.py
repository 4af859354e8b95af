"""The product's name and mark, and the sidebar that has them."""

from collections.abc import Mapping, Sequence

import streamlit as st

NAVIGATED = "came in by the entry point"
_SHOWN = "client.showSidebarNavigation"

_MARK = (
    '<rect width="28" height="28" rx="7" fill="#2f6fd0"/><path d="M21 7v14M7 14h9m-4-4 4 4-4 4" '
    'fill="none" stroke="#fff" stroke-width="2.4" stroke-linecap="round" stroke-linejoin="round"/>'
)
_NAME = '<text x="36" y="20" font-family="sans-serif" font-size="18" font-weight="700" fill="#3b7be0">Feedgate</text>'


def _picture(width: int, content: str) -> str:
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" viewBox="0 0 {width} 28">{content}</svg>'


def show_navigation(pages: Mapping[str, Sequence[st.Page]]) -> None:
    st.session_state[NAVIGATED] = True
    st.set_page_config(page_icon=_picture(28, _MARK), layout="wide", initial_sidebar_state=200)
    st.logo(_picture(130, _MARK + _NAME), icon_image=_picture(28, _MARK), size="large")
    is_first = not st.get_option(_SHOWN)
    st.set_option(_SHOWN, True)
    chosen = st.navigation(pages, expanded=True)
    if is_first:  # The browser hears of the option only at the start of a draw.
        st.rerun()
    chosen.run()

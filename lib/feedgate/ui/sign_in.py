"""Asks for a sign-in, and afterwards leads on to the link that was asked for.

Streamlit always comes back from the provider to the first page, so the link waits in a cookie.
"""

from urllib.parse import parse_qsl, unquote, urlsplit

import streamlit as st

from feedgate.core.installation import app_folder
from feedgate.ui import parts
from feedgate.ui.text import plain

_COOKIE, _FOLLOWED = "feedgate_link", "has followed the link"
_KEEP = f"""<script>document.cookie = "{_COOKIE}=" + encodeURIComponent(location.pathname + location.search)
    + "; path=/; max-age=900; samesite=lax"</script>"""
_DROP = f'<script>document.cookie = "{_COOKIE}=; path=/; max-age=0"</script>'


def ask_to_sign_in(why: str) -> None:
    parts.empty_state("lock", "Welcome to Feedgate", plain(why)).button(
        "Sign in", type="primary", on_click=st.login
    )
    st.html(_KEEP, unsafe_allow_javascript=True)


def follow_kept_link(is_first_page: bool) -> None:
    """Only ever to one of our own pages."""
    if not st.user.get("is_logged_in") or not (kept := st.context.cookies.get(_COOKIE)):
        return
    if not st.session_state.get(_FOLLOWED):
        st.session_state[_FOLLOWED] = True
        link = urlsplit("/" + unquote(kept).lstrip("/"))
        pages = {f"/{path.stem}": path.stem for path in (app_folder() / "pages").glob("*.py")}
        if is_first_page and link.path in pages:
            st.switch_page(f"pages/{pages[link.path]}.py", query_params=parse_qsl(link.query))
    st.sidebar.html(_DROP, unsafe_allow_javascript=True)


def show_sign_out() -> None:
    if st.user.get("is_logged_in"):
        st.button("Sign out", type="tertiary", icon=":material/logout:", on_click=st.logout)

"""Has an idle browser fetch the code of tables, filters and charts, which Streamlit leaves until a page has one."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import streamlit as st

ELEMENTS = ("DataFrame", "TextInput", "Selectbox", "DateInput", "ButtonGroup", "Multiselect")
CHARTS = ("PlotlyChart",)  # So large that running it would hold up a click.
_SCRIPT = """<script>(async () => {
  const idle = () => new Promise((go) => (window.requestIdleCallback ?? setTimeout)(go));
  const entry = document.querySelector('script[type=module][src]').src;
  do await new Promise((go) => setTimeout(go, 300));
  while (document.querySelector('[data-testid^=stSkeleton]'));  // The page's own elements come first.
  for (const name of %s) {
    await idle();
    await import(new URL(name, entry));
  }
})()</script>"""


@cache
def files_of(element: str) -> list[str]:
    """Their names hold a hash of their content."""
    return [path.name for path in (Path(st.__file__).parent / "static/static/js").glob(f"{element}.*.js")]


def fetch_code_ahead(elements: Sequence[str] = ELEMENTS) -> None:
    names = [name for element in elements for name in files_of(element)]
    st.html(_SCRIPT % json.dumps(names), unsafe_allow_javascript=True)

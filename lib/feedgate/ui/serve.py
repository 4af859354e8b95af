"""Streamlit's own command, with the store's records read before the first visitor asks for them."""

import threading
import time
from contextlib import suppress

from streamlit import runtime
from streamlit.web.cli import main


def _get_ready() -> None:
    # Until it has started, Streamlit has not read its options, and this would only slow it.
    while not runtime.exists() or runtime.get_instance().state is runtime.RuntimeState.INITIAL:
        time.sleep(0.05)
    from feedgate.core.errors import FeedgateError
    from feedgate.ui import desk

    with suppress(FeedgateError):  # The first visitor's draw tries again, and shows it.
        desk.open_deployment()


if __name__ == "__main__":
    threading.Thread(target=_get_ready, name="getting ready", daemon=True).start()
    main(prog_name="streamlit")

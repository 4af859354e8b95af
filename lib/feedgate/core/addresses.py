"""E-mail addresses."""

import re

_ADDRESS = re.compile(r"(?!.*=\?)[\w.!#$%&'*+/=?^`{|}~-]+@[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?", re.ASCII)


def checked_address(address: str) -> str:
    """One bare address, so that it can add nothing else to a header."""
    if not _ADDRESS.fullmatch(address := address.strip()):
        raise ValueError("write one e-mail address, such as data@example.com")
    return address

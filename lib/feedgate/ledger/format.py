"""The store's own label: the version of its format, and whether it holds sample data."""

from pydantic import BaseModel, ValidationError

from feedgate.core.errors import FeedgateError
from feedgate.ledger.events import FORMAT
from feedgate.store import layout
from feedgate.store.protocol import Store


class LedgerError(FeedgateError):
    """A record is damaged, or from a later version."""


class StoreLabel(BaseModel):
    format: int = FORMAT
    sample: bool = False


def read_label(store: Store) -> StoreLabel | None:
    """None for a store that Feedgate has not written to. Refuses a format that this version cannot keep."""
    if (blob := store.read(layout.FORMAT)) is None:
        return None
    try:
        label = StoreLabel.model_validate_json(blob.data)
    except ValidationError:
        raise LedgerError(f"{store.url(layout.FORMAT)} is damaged; restore it from a backup.") from None
    if label.format > FORMAT:
        raise LedgerError(
            f"The store {store.url()} is in format {label.format}, and this Feedgate knows only format "
            f"{FORMAT}. Nothing was changed; upgrade Feedgate."
        )
    return label


def write_label(store: Store, *, sample: bool = False) -> bool:
    return store.swap(layout.FORMAT, StoreLabel(sample=sample).model_dump_json().encode(), None)

"""The little of a checkpoint that says where a feed's files lie. It parses in a fraction of the time."""

from dataclasses import dataclass
from functools import cache

from pydantic import TypeAdapter


@dataclass(slots=True)
class _Whereabouts:
    key: str
    standing: str | None = None


@dataclass(slots=True)
class Outline:
    deliveries: dict[str, _Whereabouts]
    open: dict[int, object]

    @property
    def keys(self) -> list[str]:
        return [each.key for each in self.deliveries.values() if each.standing != "reassigned"]


@cache
def _parser() -> TypeAdapter[Outline]:
    return TypeAdapter(Outline)


def outline_of(checkpoint: bytes) -> Outline:
    return _parser().validate_json(checkpoint)

"""The base of stored and configured values."""

from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed. It is not validated again."""
        return self.model_copy(update=changes)


@dataclass(frozen=True, slots=True)
class SlimRecord:
    """For what a history has millions of: a slotted dataclass takes a fraction of a model's memory.

    It is validated as part of the `Record` that holds it, when that is read.
    """

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)


def explain(error: ValidationError) -> str:
    """Names each wrong field. The values are left out, because one may be a secret."""
    return "; ".join(
        ": ".join(filter(None, (".".join(map(str, item["loc"])), item["msg"].removeprefix("Value error, "))))
        for item in error.errors()
    )

"""The time zones on offer."""

from functools import cache
from zoneinfo import available_timezones


@cache
def zone_names(*also: str) -> list[str]:
    regional = (name for name in available_timezones() if "/" in name and not name.startswith("Etc/"))
    return list(dict.fromkeys((*also, "UTC", *sorted(regional))))

"""The keys in a store."""

from typing import Literal

from feedgate.core.feed_names import DATA_SUFFIX

Place = Literal["incoming", "processed", "failed"]
PLACES: tuple[Place, ...] = ("incoming", "processed", "failed")

PRIVATE = "_feedgate/"
FORMAT = PRIVATE + "format"
ROUTES = PRIVATE + "routes"
LOGS = PRIVATE + "log/"
HEADS = PRIVATE + "heads/"
LEASES = PRIVATE + "leases/"
WORK = PRIVATE + "work/"
PROBES = PRIVATE + "probes/"
RUNS = PRIVATE + "runs/"
RUN_FAILURES = PRIVATE + "run_failures/"
REPLACED_SCHEMAS = PRIVATE + "replaced_schemas/"
OUTBOX = PRIVATE + "outbox/"
JOURNAL = PRIVATE + "journal/"
BREAKERS = PRIVATE + "breakers/"
OVERRIDES = PRIVATE + "overrides/"
DISPATCH_INPUTS = PRIVATE + "dispatch_inputs/"
GITHUB_SENDER = PRIVATE + "github"
PRUNED = PRIVATE + "pruned"
WATCH = PRIVATE + "watch"
IDLE_NOTES = (PRUNED, WATCH)  # All that the tick writes to an empty store.
SNOOZES = PRIVATE + "snoozes/"
LOADS = PRIVATE + "loads/"
REFERRERS = PRIVATE + "referrers/"
SECOND_LOOKS = PRIVATE + "second_looks/"
KEY_FILES = PRIVATE + "keys/"
SAMPLE_PROGRESS = PRIVATE + "sample_progress"
SCHEMAS = "schemas/"


def place_of(key: str) -> Place | None:
    return next((place for place in PLACES if key.startswith(f"{place}/")), None)


def path_of(key: str) -> str:
    """A partner's own path: the key without `incoming/`, `processed/` or `failed/`."""
    return key.partition("/")[2]


def with_suffix(key: str, number: int, cut: int = 0) -> str:
    """`a.csv.gz` becomes `a (2).csv.gz`: a revision mark, which keeps its feed. `cut` shortens the name."""
    end = found.start() if (found := DATA_SUFFIX.search(key)) else len(key)
    return f"{key[: end - cut]} ({number}){key[end:]}"


def entry_key(feed: str, number: int) -> str:
    return f"{LOGS}{feed}/{number}.json"


def clean_folder(feed: str) -> str:
    return f"clean/{feed}/"


def clean_key(feed: str, delivery_id: str) -> str:
    return f"{clean_folder(feed)}{delivery_id}.parquet"


def set_aside_key(feed: str, delivery_id: str) -> str:
    return f"set_aside/{feed}/{delivery_id}.parquet"


def dispatch_inputs_key(dispatch_id: str) -> str:
    return f"{DISPATCH_INPUTS}{dispatch_id}.json"


def schema_keys(feed: str) -> tuple[str, str]:
    """The usual key, then the one for a feed such as `a_b.c` whose usual key `a.b_c` holds."""
    return f"{SCHEMAS}{feed.replace('.', '_')}_schema.json", f"{SCHEMAS}{feed}_schema.json"

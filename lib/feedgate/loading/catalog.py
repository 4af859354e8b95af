"""Which loads there are: tables from the settings, and feeds from their contracts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from feedgate.contracts.model import Contract
from feedgate.contracts.rules.model import Rule
from feedgate.core.errors import InvalidRequestError, SettingsError
from feedgate.core.load_settings import (
    EMBEDDED_TARGET,
    Database,
    LoadMode,
    LoadSettings,
    TableSettings,
    TargetSettings,
)
from feedgate.core.record import Record, explain
from feedgate.core.words import listed
from feedgate.ledger.identity import digest
from feedgate.ledger.state import FeedState, oldest_first
from feedgate.loading.errors import LoadError
from feedgate.settings import Settings

_LONGEST_TABLE_NAME = 63

Address = TypeVar("Address", bound=Database)
Connections = Callable[[str], Database]  # Looks up an Airflow connection.


class SampleLoads(Record):
    """The sample data's own source and table, which no settings file names."""

    store: str
    loads: LoadSettings


@dataclass(frozen=True, slots=True)
class Load:
    name: str  # A feed's load has the feed's name.
    target: str
    schema: str | None
    table: str
    mode: LoadMode
    key: tuple[str, ...]
    chunk_rows: int
    settings: TableSettings | None = None  # None for a feed.

    @property
    def feed(self) -> str | None:
        return None if self.settings else self.name

    @property
    def destination(self) -> str:
        return ".".join(filter(None, (self.target, self.schema, self.table)))

    @property
    def definition(self) -> str:
        """Changes when a snapshot made earlier would no longer be this load's."""
        read = self.settings and (self.settings.source, self.settings.query, self.settings.params)
        return digest(repr((self.destination, self.mode, self.key, read)))


def home(settings: Settings) -> Path:
    return settings.home.expanduser().absolute()


def store_identity(settings: Settings) -> str:
    location = settings.store_location
    return location if "://" in location else str(Path(location).expanduser().resolve())


def sample_file(settings: Settings) -> Path:
    return home(settings) / "sample_loads.json"


def configured(settings: Settings) -> LoadSettings:
    """The settings, with the embedded target and, for the sample's store, the sample's table."""
    loads = settings.loads
    embedded = TargetSettings(url=f"duckdb:///{home(settings) / 'warehouse.duckdb'}")
    if not loads.targets or any(table.target == EMBEDDED_TARGET for table in loads.tables.values()):
        loads = loads.but(targets={EMBEDDED_TARGET: embedded} | loads.targets)
    if (path := sample_file(settings)).exists():
        sample = SampleLoads.model_validate_json(path.read_bytes())
        if sample.store == store_identity(settings):
            loads = loads.but(
                sources=sample.loads.sources | loads.sources,
                targets={EMBEDDED_TARGET: embedded} | loads.targets,
                tables=sample.loads.tables | loads.tables,
            )
    return loads


def reachable(name: str, databases: Mapping[str, Address], connections: Connections | None) -> Address:
    """That source or target, with its url."""
    if (database := databases.get(name)) is None:
        raise LoadError(f"The settings no longer have {name}. Add it under [loads], or choose another.")
    if not database.connection:
        return database
    if connections is None:
        raise LoadError(
            f"{name} is the Airflow connection {database.connection}, which only Airflow's tasks can read. "
            "Run the load in Airflow, or give it a url."
        )
    found = connections(database.connection)
    return database.but(url=found.url, password=database.password or found.password)


def table_loads(settings: Settings) -> dict[str, Load]:
    loads = configured(settings)
    return {
        name: Load(
            name,
            table.target,
            table.target_schema or loads.targets[table.target].default_schema,
            table.table or name,
            table.mode,
            table.key,
            table.chunk_rows or loads.chunk_rows,
            table,
        )
        for name, table in loads.tables.items()
    }


def rules_of(load: Load) -> list[Rule]:
    try:
        rules = [Rule.model_validate(rule) for rule in (load.settings.rules if load.settings else ())]
    except ValidationError as error:
        raise SettingsError(f"A rule of loads.tables.{load.name} is wrong: {explain(error)}.") from None
    if unfit := [rule.name for rule in rules if rule.action == "set_aside" or rule.looks_back]:
        raise SettingsError(
            f"The rule “{unfit[0]}” of loads.tables.{load.name} sets rows aside or reads earlier deliveries, "
            "which only a feed's rules can."
        )
    return rules


def duckdb_file(database: Database) -> Path:
    return Path((database.url or "").partition(":///")[2]).expanduser()


def feed_load(settings: Settings, contract: Contract) -> Load | None:
    if not (chosen := contract.load).target:
        return None
    target = settings.loads.targets.get(chosen.target)
    schema = target.default_schema if target else None
    rows = settings.loads.chunk_rows
    return Load(contract.feed, chosen.target, schema, chosen.table, chosen.mode, chosen.key, rows)


def is_confirmed(state: FeedState) -> bool:
    """A retired feed's table is still corrected, if its contract was confirmed before."""
    statuses = (version.contract.status for version in reversed(state.versions))
    return next((status for status in statuses if status != "retired"), "draft") == "confirmed"


def wanted(state: FeedState, mode: LoadMode) -> dict[str, int]:
    """The deliveries that the table should hold, oldest first, each with the entry of its last reading."""
    deliveries = state.latest_parts() if mode == "replace" else oldest_first(state.live())
    return {delivery.id: delivery.last.entry for delivery in deliveries}


def targets_for(settings: Settings, feed: str) -> list[str]:
    targets = configured(settings).targets
    return [name for name in targets if any(fnmatchcase(feed, glob) for glob in targets[name].feeds)]


def check_feed_table(settings: Settings, contract: Contract) -> None:
    if not (chosen := contract.load).target:
        return
    if chosen.target not in targets_for(settings, contract.feed):
        raise InvalidRequestError(
            f"The settings do not let {contract.feed} load into {chosen.target}. "
            "Choose another target, or ask an admin to allow it under loads.targets."
        )
    name = chosen.table
    if not (name.strip() and name.isprintable()) or len(name.encode()) > _LONGEST_TABLE_NAME:
        raise InvalidRequestError(f"Give the table a name of up to {_LONGEST_TABLE_NAME} letters.")
    if (chosen.mode == "merge") != bool(chosen.key):
        raise InvalidRequestError("To update rows by key, choose the columns that identify a row.")
    if missing := [key for key in chosen.key if key not in {column.key for column in contract.columns}]:
        raise InvalidRequestError(
            f"The table's rows are matched by {listed(missing)}, which the contract lacks."
        )

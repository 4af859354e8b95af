"""A load's tables in its target: the final one, the staging one, and the records of both."""

from collections.abc import Callable, Sequence

from feedgate.loading import swapping
from feedgate.loading.catalog import Load
from feedgate.loading.columns import literal, quoted
from feedgate.loading.errors import LoadError
from feedgate.loading.records import Chunk, Column, Snapshot, TableState
from feedgate.loading.targets import DuckTarget, PostgresTarget, Target


class Tables:
    def __init__(self, target: Target, load: Load, mark: str) -> None:
        """`mark` tells this load's staging tables from those of every other, whatever its final table is."""
        self.target, self.load = target, load
        self.schema = load.schema or target.default_schema
        self._name = target.stored_name(load.table)
        self.final = quoted(self.schema, self._name)
        self._identity = self.final.lower() if isinstance(target, DuckTarget) else self.final
        self._states = quoted(target.work_schema, "tables")
        self._prefix = f"stage_{mark}_"
        with target.transaction("set up"):
            target.ensure_schema(target.work_schema)
            target.ensure_schema(self.schema)
            if not target.exists(target.work_schema, "tables"):
                target.run(f"CREATE TABLE {self._states} (name text PRIMARY KEY, state text NOT NULL)")

    def stored(self, columns: Sequence[Column]) -> list[Column]:
        return [column.but(name=self.target.column_name(column.name)) for column in columns]

    def has_final(self) -> bool:
        return self.target.exists(self.schema, self._name)

    def state(self) -> TableState | None:
        """None for a table that Feedgate has not filled, or that has been dropped since."""
        if not self.has_final():
            return None
        found = self.target.run(f"SELECT state FROM {self._states} WHERE name = {literal(self._identity)}")
        state = TableState.model_validate_json(found[0][0]) if found else None
        if state and state.owner != self.load.name:
            raise LoadError(f"{self.load.destination} is loaded from {state.owner}. Choose another table.")
        if state is None and self.load.feed:  # A steward's choice of name must not empty someone's table.
            raise LoadError(
                f"{self.load.destination} already exists, and Feedgate did not make it. Choose another table."
            )
        return state

    def keep(self, state: TableState) -> None:
        self.target.run(
            f"INSERT INTO {self._states} VALUES ({literal(self._identity)}, {literal(state.model_dump_json())}) "
            "ON CONFLICT (name) DO UPDATE SET state = excluded.state"
        )

    def staging(self, snapshot: Snapshot) -> str:
        return quoted(self.target.work_schema, f"{self._prefix}{snapshot.id}")

    def _chunk_list(self, snapshot: Snapshot) -> str:
        return quoted(self.target.work_schema, f"{self._prefix}{snapshot.id}_chunks")

    def has_staging(self, snapshot: Snapshot) -> bool:
        return self.target.exists(self.target.work_schema, f"{self._prefix}{snapshot.id}")

    def make_staging(self, snapshot: Snapshot) -> None:
        with self.target.transaction(self._prefix):
            if not self.has_staging(snapshot):
                create = f"CREATE {self.target.staging_kind(self.final, snapshot.is_whole)}"
                columns = self.stored(snapshot.columns)
                self.target.run(f"DROP TABLE IF EXISTS {self._chunk_list(snapshot)}")
                self.target.run(f"{create} {self.staging(snapshot)} ({self.target.definitions(columns)})")
                self.target.run(
                    f"{create} {self._chunk_list(snapshot)} (chunk integer PRIMARY KEY, checksum text)"
                )

    def staged(self, snapshot: Snapshot) -> dict[int, int]:
        """The chunks in the staging table, each with the checksum that it had in the snapshot."""
        found = self.target.run(f"SELECT chunk, checksum FROM {self._chunk_list(snapshot)}")
        return {number: int(checksum) for number, checksum in found}

    def is_staged(self, snapshot: Snapshot) -> bool:
        return self.has_staging(snapshot) and len(self.staged(snapshot)) == len(snapshot.chunks)

    def stage(self, snapshot: Snapshot, chunk: Chunk, copy: Callable[[Chunk], int]) -> None:
        """A chunk's rows and the note of it commit together. `copy` gives its checksum."""
        notes = self._chunk_list(snapshot)
        with self.target.transaction(f"{self._prefix}{chunk.number}"):
            if not self.target.run(f"SELECT 1 FROM {notes} WHERE chunk = {chunk.number}"):
                checksum = copy(chunk)
                self.target.run(f"INSERT INTO {notes} VALUES ({chunk.number}, '{checksum}')")

    def prepare_swap(self, snapshot: Snapshot) -> bool:
        """Whether the staging table may take the final table's place. Not in a transaction."""
        if not (snapshot.is_whole and isinstance(self.target, PostgresTarget)):
            return False
        server, staging, notes = self.target.server, self.staging(snapshot), self._chunk_list(snapshot)
        if self.has_final():
            if not swapping.is_alike(server, staging, self.final):
                return False
        elif len(snapshot.chunks) < 2 or not swapping.has_older_readers(server, notes):
            return True
        return swapping.show_to_every_reader(server, staging, notes, snapshot.rows, len(snapshot.columns))

    def swap(self, snapshot: Snapshot) -> bool:
        assert isinstance(self.target, PostgresTarget)
        staging = (self.target.work_schema, f"{self._prefix}{snapshot.id}")
        return swapping.swap(self.target.server, staging, (self.schema, self._name))

    def drop_staging(self, snapshot: Snapshot | None = None) -> None:
        """That snapshot's, or every one that this load has left."""
        for name in self.target.tables(self.target.work_schema):
            if name.startswith(self._prefix + (snapshot.id if snapshot else "")):
                self.target.run(f"DROP TABLE IF EXISTS {quoted(self.target.work_schema, name)}")

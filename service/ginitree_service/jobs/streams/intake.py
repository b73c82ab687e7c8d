"""Making streams, and checking and storing their rows. It runs in the API's process."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import sqlalchemy as sa

from ginitree import Stream
from ginitree.data.ids import left_out_warnings
from ginitree.data.target import check_implied_classes
from ginitree.errors import InputError
from ginitree.streaming.memory import Widths, most_bytes
from ginitree.threads import stop_if_asked
from ginitree_service.errors import ConflictError
from ginitree_service.jobs.streams.request import StreamRequest
from ginitree_service.jobs.task_queues import TaskQueues
from ginitree_service.recipes.batches import Reading
from ginitree_service.recipes.versions import Purpose
from ginitree_service.runtime.admission import Cost, claim
from ginitree_service.runtime.settings import Settings
from ginitree_service.schemas.datasets import Dataset
from ginitree_service.store import schema
from ginitree_service.store.datasets import describe, require_rows
from ginitree_service.store.idempotency import IdempotencyFields, create_once
from ginitree_service.store.reserve import require_room
from ginitree_service.store.store import Store
from ginitree_service.store.streams import (
    Appended,
    ReadingChangedError,
    Receipt,
    StoredBatch,
    StreamRecord,
    require_short_backlog,
)
from ginitree_service.tables import Table
from ginitree_service.tables.errors import plural

# A dataset is read, and any batch is stored, in pieces of at most this size.
_PIECE_CELLS, _PIECE_ROWS = 1_000_000, 100_000
_CELL = Cost(2e-7, 64)


class Source(NamedTuple):
    """Rows from a request's body or from a dataset."""

    rows: int
    notices: Iterable[str]
    profile: Callable[[], Dataset]
    tables: Callable[[list[str]], Iterable[Table]]  # With at least the named columns.


class StreamIntake:
    def __init__(self, store: Store, queues: TaskQueues, settings: Settings) -> None:
        self._store = store
        self._queues = queues
        self._settings = settings

    def create(self, request: StreamRequest, idempotency_key: str | None) -> None:
        def add(idempotency: IdempotencyFields) -> str:
            request.check_roles()
            self._check_size(request, None)
            require_room(self._settings.data_dir)
            if not request.replace:
                purpose = Purpose(request.target, "classification")
                self._store.models.check_name(request.name, purpose)
            summary = Stream(request.params).summary().model_dump(mode="json")
            return self._store.streams.add(request.name, request.model_dump(), summary, idempotency)

        as_given = partial(request.model_dump, exclude_unset=True)
        try:
            create_once(self._store.database, schema.streams, idempotency_key, as_given, add)
        except sa.exc.IntegrityError:
            raise ConflictError(
                f"There is already a stream {request.name!r}. Send rows to it, delete it, or "
                "choose another name.",
                code="name_taken",
                parameter="name",
            ) from None

    def of_table(self, table: Table) -> Source:
        require_rows(table)
        claim("rows", Cost(*(table.rows * len(table.names) * each for each in _CELL)))
        return Source(table.rows, table.notices, partial(describe, table), lambda _: [table])

    def of_dataset(self, dataset_id: str) -> Source:
        datasets = self._store.datasets
        dataset = datasets.get(dataset_id)

        def chunks(names: list[str]) -> Iterator[Table]:
            cells = dataset.rows * len(names)
            claim("rows", Cost(cells * _CELL.seconds, min(cells, _PIECE_CELLS) * _CELL.memory))
            return datasets.chunks(dataset, names, _piece_rows(len(names)))

        return Source(dataset.rows, (), lambda: dataset, chunks)

    def accept(
        self,
        stream: StreamRecord,
        read: Callable[[], Source],
        idempotency_key: str | None,
        as_given: Callable[[], object],
        is_awaited: bool,
    ) -> tuple[Receipt, StreamRecord]:
        """Returns once the rows are durable. If any row is refused, none is stored."""
        streams, appended = self._store.streams, dict[str, Appended]()

        def store(idempotency: IdempotencyFields) -> str:
            current = stream
            require_short_backlog(current, 1, self._settings.max_stream_backlog)
            source = read()
            require_short_backlog(current, source.rows, self._settings.max_stream_backlog)
            while True:
                with suppress(ReadingChangedError):
                    new = self._store_rows(current, source, idempotency, is_awaited)
                    appended[new.receipt_id] = new
                    return new.receipt_id
                current = streams.get(stream.name)

        key = _within(stream, idempotency_key)
        receipt_id = create_once(self._store.database, schema.stream_receipts, key, as_given, store)
        if new := appended.get(receipt_id):
            return new.receipt, new.stream
        return streams.receipt(receipt_id), streams.get(stream.name)

    def ask_for_version(self, stream: StreamRecord, idempotency_key: str | None) -> str:
        def ask(idempotency: IdempotencyFields) -> str:
            require_room(self._settings.data_dir)
            return self._store.streams.ask_for_version(stream, idempotency, self._queues.add_turn)

        key = _within(stream, idempotency_key)
        return create_once(self._store.database, schema.stream_versions, key, list, ask)

    def _store_rows(
        self, stream: StreamRecord, source: Source, idempotency: IdempotencyFields, is_awaited: bool
    ) -> Appended:
        request, streams = StreamRequest.model_validate(stream.request), self._store.streams
        warnings, batches = list(source.notices), list[StoredBatch]()
        if stream.reading:
            reading = stored = Reading.model_validate(stream.reading)
        else:
            reading, stored = _first_reading(request, source.profile()), None
            warnings += left_out_warnings(reading.recipe.ids)
        names = [*reading.recipe.outcome_names, *reading.recipe.features]
        try:
            for table in source.tables(names):
                stop_if_asked()
                before, (batch, reading) = reading, reading.read(table, warnings)
                if reading != before:
                    self._check_size(request, reading)
                for piece in batch.pieces(_piece_rows(len(names))):
                    batches.append(streams.save_batch(len(piece), piece.to_arrays()))
        except BaseException:
            streams.discard(batches)
            raise
        if left_out := source.rows - sum(batch.rows for batch in batches):
            warnings.append(f"Left out {plural(left_out, 'row')} with no target or no weight.")
        return streams.append(
            stream,
            batches,
            None if reading == stored else reading.model_dump(mode="json"),
            warnings=list(dict.fromkeys(warnings)),
            is_awaited=is_awaited,
            max_backlog=self._settings.max_stream_backlog,
            idempotency=idempotency,
            enqueue=self._queues.add_turn,
        )

    def _check_size(self, request: StreamRequest, reading: Reading | None) -> None:
        """Refuses now what would stop the worker later, when the rows could not be given back."""
        settings, params = self._settings, request.params
        if params.n_trees > settings.max_trees:
            raise InputError(
                f"n_estimators is {params.n_trees:,}, and a forest may have {settings.max_trees:,} "
                "trees. Ask for fewer, or raise GINITREE_MAX_TREES.",
                code="too_large",
                setting="GINITREE_MAX_TREES",
                parameter="n_estimators",
            )
        if reading is None:
            return
        recipe, classes = reading.recipe, reading.classes
        if request.task is None and not any(isinstance(label, str) for label in classes):
            _refuse_amounts(recipe.target, len(classes))
        if len(classes) > settings.max_classes:
            raise InputError(
                f"With these rows the target {recipe.target!r} would have {len(classes):,} "
                f"classes, and it may have {settings.max_classes:,}. Merge rare ones.",
                code="too_large",
                setting="GINITREE_MAX_CLASSES",
                column=recipe.target,
            )
        has_categories = any(rule.type == "categorical" for rule in recipe.rules)
        widths = Widths.of(
            len(recipe.features), len(classes), params.max_categories * has_categories
        )
        if (needed := most_bytes(params, widths)) > settings.max_job_bytes:
            raise InputError(
                f"With {len(recipe.features):,} features and {len(classes):,} classes this stream "
                f"could grow to {needed / 2**20:,.0f} MiB, and it may have "
                f"{settings.max_job_bytes.human_readable()}. Make one with a lower max_leaf_nodes, "
                "n_estimators or window, or raise GINITREE_MAX_JOB_BYTES.",
                code="too_large",
                setting="GINITREE_MAX_JOB_BYTES",
            )


def _first_reading(request: StreamRequest, first_rows: Dataset) -> Reading:
    recipe = request.recipe(first_rows)
    # A dataset's first chunk may hold only numbers in a column that later has words.
    profiled = {
        column.name: column.type
        for column in first_rows.columns
        if column.type == "categorical" and column.name in recipe.features and column.distinct > 1
    }
    types = profiled | recipe.column_types
    return Reading(recipe=recipe.model_copy(update={"column_types": types}))


def _refuse_amounts(target: str, numbers: int) -> None:
    try:
        check_implied_classes(target, numbers)
    except InputError:
        raise InputError(
            f"With these rows the target {target!r} would have {numbers:,} distinct numbers. A "
            "stream learns classes. If each number is one, make the stream with task "
            '"classification".',
            parameter="task",
        ) from None


def _piece_rows(columns: int) -> int:
    return min(max(_PIECE_CELLS // columns, 1), _PIECE_ROWS)


def _within(stream: StreamRecord, idempotency_key: str | None) -> str | None:
    """Each stream has keys of its own."""
    return idempotency_key and f"{stream.id} {idempotency_key}"

"""Plain numbers that skip the rules, and values that are stored, are what the rules would give."""

import random
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from ginitree.data.columns import Feature
from ginitree_service.tables import (
    ColumnRule,
    Encoder,
    ReadOptions,
    Table,
    TableError,
    encoder,
    load_chunks,
    load_table,
    profile,
    profiles,
    read_labels,
    read_table,
    reader,
    save_table,
    storage,
)
from ginitree_service.tables.appending import appended
from ginitree_service.tables.cells import inference, plain
from ginitree_service.tables.cells.inference import type_column
from ginitree_service.tables.cells.quantities import table_evidence
from ginitree_service.tables.columns import cells_of, distinct, holds, packed_columns
from ginitree_service.tables.formats import decoding
from tests.tables.support import as_list, read, values

NUMBERS = [
    lambda rng: str(rng.randint(-2000, 2000)),
    lambda rng: str(rng.randint(0, 1)),
    lambda rng: f"{rng.randint(0, 50)}.0",
    lambda rng: f"{rng.uniform(1, 999):.3f}",
    lambda rng: f"{rng.uniform(-3, 1200):.3f}",
    lambda rng: str(round(rng.gauss(0, 5), 4)),
    lambda rng: f"{rng.uniform(0, 9):.1e}",
    lambda rng: str(rng.randint(40_000, 46_000)),
]
ODD = [
    None,
    "",
    "NA",
    "na",
    "Na",
    "NaN",
    "nan",
    "-nan",
    "?",
    "inf",
    "1e400",
    " 1",
    "+5",
    "5.",
    ".5",
]
ODD += [
    "007",
    "-007",
    "00.5",
    "1.000",
    "-01.234",
    "1.2e3",
    "1e-3",
    "1,5",
    "1,234",
    "0x10",
    "x",
    "-",
]
ODD += [str(2**53), str(2**53 - 1), "-0", "true", "1_0", "１"]


def random_table(rng):
    draw, odd = rng.choice(NUMBERS), rng.sample(ODD, rng.randint(0, 2))
    cells = [draw(rng) for _ in range(rng.choice([0, 2, 40]))] + odd * rng.randint(1, 2)
    rng.shuffle(cells)
    cut, array = rng.randint(0, len(cells)), pa.array(["cut off", *cells], pa.string())
    name = rng.choice(["x", "x", "date"])
    table = Table(
        (name,),
        [pa.chunked_array([array.slice(1, cut), array.slice(1 + cut)])],
        len(cells),
        ReadOptions(decimal=rng.choice([None, None, None, ".", ","])),
        delimiter=rng.choice([",", ";", None]),
    )
    return table, rng.choice([{}] * 4 + [{name: ["."]}, {name: [","]}, {"": [","]}])


def compare_with_the_rules(module, monkeypatch, outcome):
    """`outcome` has a table, and a random generator that is the same both times."""
    taken = []
    monkeypatch.setattr(plain, "_BATCH_ROWS", 17)
    monkeypatch.setattr(plain, "_TRIED_CELLS", 3)

    def shortcut(*arguments):
        taken.append(plain.read_plain(*arguments))
        return taken[-1]

    def result(seed, way):
        monkeypatch.setattr(module, "read_plain", way)
        table, evidence = random_table(rng := random.Random(seed))
        table.evidence |= evidence
        try:
            # The marks of the whole table are found only where a column needs them.
            return outcome(table, rng), table.evidence.get(table.names[0])
        except TableError as error:
            return str(error)

    for seed in range(1500):
        assert result(seed, shortcut) == result(seed, lambda *_: None), seed
    assert 200 < sum(map(bool, taken)) < len(taken) - 200


def described(typed):
    return repr(as_list(typed.column)), replace(typed, column=None)


@pytest.mark.slow
def test_plain_numbers_are_typed_as_the_rules_would(monkeypatch):
    def outcome(table, rng):
        return described(type_column(table, table.names[0], rng.choice([None, None, "numeric"])))

    compare_with_the_rules(inference, monkeypatch, outcome)


@pytest.mark.slow
def test_plain_numbers_are_encoded_as_the_rules_would(monkeypatch):
    def outcome(table, rng):
        rule = ColumnRule(
            name=table.names[0],
            type="numeric",
            decimal=rng.choice([".", ".", ",", None]),
            thousands=rng.random() < 0.2,
            large=rng.random() < 0.5,
            unit=rng.choice([None] * 5 + ["$", "%"]),
            missing_words=frozenset(rng.choice([(), ("x", "-")])),
        )
        feature = Feature(rule.name, None, rng.random() < 0.5, rng.choice(["numbers", "zero_one"]))
        bad_rows = rng.choice([None, {}])
        matrix, warnings = Encoder([rule], [feature]).encode(table, bad_rows=bad_rows)
        return repr(matrix.tolist()), warnings, bad_rows

    compare_with_the_rules(encoder, monkeypatch, outcome)


def test_a_tables_decimal_marks_are_the_same_in_arrow_text_as_in_lists():
    rng = random.Random(1)
    for _ in range(100):
        columns = [random_table(rng)[0].columns[0] for _ in range(3)]
        one, other = (
            Table(("a", "b", "c"), each, 40) for each in (columns, [*map(cells_of, columns)])
        )
        assert table_evidence(one) == table_evidence(other)


def test_a_search_of_arrow_text_finds_what_a_search_of_a_list_does():
    rng = random.Random(0)
    for _ in range(200):
        [column], text = random_table(rng)[0].columns, rng.choice(["", "1", "x", "+5", "-"])
        assert holds(column, text).tolist() == holds(cells_of(column), text).tolist()


def mixed_csv(rows):
    rng = random.Random(1)
    draws = {
        "plain": lambda: rng.choice([repr(rng.random())] * 9 + ["NA", ""]),
        "comma": lambda: f'"{rng.randint(1, 10**6):,}.50"',
        "price": lambda: f"${rng.randint(1, 10**6)}",
        "day": lambda: f"{rng.randint(1, 28)}/{rng.randint(1, 12)}/{rng.randint(1900, 2020)}",
        "unsure": lambda: f"{rng.randint(1, 12)}/{rng.randint(1, 12)}/{rng.randint(1900, 2020)}",
        "word": lambda: rng.choice(["b", "a", "Abc", "abc", ""]),
        "few": lambda: rng.choice(["1", "2.5", "?"]),
    }
    lines = (",".join(draw() for draw in draws.values()) for _ in range(rows))
    return "\n".join([",".join(draws), *lines]).encode()


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """A table that was never profiled, and the file of its twin that was."""
    monkeypatch.setattr(profiles, "_SLOW_TO_PARSE", 50)
    monkeypatch.setattr(storage, "_SAMPLE_ROWS", 100)
    monkeypatch.setattr(storage, "_GROUP_ROWS", 128)
    monkeypatch.setattr(storage, "ROWS_WORTH_THREADS", 0)
    twin = read(mixed_csv(300))
    save_table(twin, tmp_path / "table", lambda done: profile(twin, after_column=done), threads=2)
    return read(mixed_csv(300)), tmp_path / "table"


@pytest.mark.parametrize("declared", [None, "categorical"])
def test_a_saved_column_is_what_its_cells_give(saved, declared):
    table, path = saved
    loaded = load_table(path)
    assert list(loaded.typed) == ["plain", "comma", "price", "day"]
    assert pa.types.is_dictionary(loaded.column("word").type)
    path.unlink()
    for name in table.names:
        one, other = (described(type_column(each, name, declared)) for each in (loaded, table))
        assert one == other
    assert list(map(cells_of, loaded.columns)) == list(map(cells_of, table.columns))
    assert read_labels(loaded, "word").levels == read_labels(table, "word").levels


@pytest.mark.parametrize("missing", ["", None])
def test_packed_text_keeps_its_cells_and_their_order_across_row_groups(
    tmp_path, monkeypatch, missing
):
    monkeypatch.setattr(storage, "_SAMPLE_ROWS", 100)
    monkeypatch.setattr(storage, "_GROUP_ROWS", 128)
    rng = random.Random(0)
    cells = [rng.choice([missing, "b", f"w{row // 9 % 30}"]) for row in range(1000)]
    [column] = packed_columns([pa.array(cells[at : at + 90])] for at in range(0, 1000, 90))
    assert pa.types.is_dictionary(column.type)
    save_table(Table(("x",), [column], 1000), path := tmp_path / "table")
    [loaded] = load_table(path).columns
    assert list(distinct(loaded).values) == list(dict.fromkeys(cells))
    parts = [cell for chunk in load_chunks(path, rows=77) for cell in cells_of(chunk.columns[0])]
    assert cells_of(loaded) == parts == pl.read_parquet(path)["c0"].to_list() == cells


def test_another_reader_of_parquet_finds_only_the_cells(saved):
    table, path = saved
    columns = pl.read_parquet(path).get_columns()
    assert [column.to_list() for column in columns] == list(map(cells_of, table.columns))


def test_stored_values_are_used_without_reading_their_cells(saved, monkeypatch):
    table, path = saved
    expected = values(table, ["day", "plain"])
    monkeypatch.setattr(storage._Cells, "__getitem__", None)
    assert values(load_table(path, ["day", "plain"]), ["day", "plain"]) == expected


def test_stored_values_do_not_outlive_a_change_to_their_table(saved):
    table, path = saved
    assert (
        values(load_table(path, rows=3), ["plain"])["plain"]
        == values(table, ["plain"])["plain"][:3]
    )
    twice = appended(load_table(path), table)
    assert values(twice, ["day"])["day"] == 2 * values(table, ["day"])["day"]
    with pytest.raises(TableError, match="against the request"):
        values(storage.load_with_options(path, {"date_order": "mdy"}), ["day"])


@pytest.mark.parametrize("last", [b"", b"\n1,2"], ids=["tidy", "ragged"])
def test_threads_change_nothing(monkeypatch, last):
    def result(threads):
        try:
            table = read_table(mixed_csv(300) + last, threads=threads)
        except TableError as error:
            return str(error)
        rules = [ColumnRule(name=name, type="numeric", decimal=".") for name in ("plain", "few")]
        features = [Feature(rule.name, None, True) for rule in rules]
        matrix, _ = Encoder(rules, features).encode(table, threads=threads)
        return profile(table, threads), table.evidence, np.nan_to_num(matrix).tolist()

    monkeypatch.setattr(decoding, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(reader, "_BYTES_WORTH_THREADS", 0)
    for module in (profiles, encoder):
        monkeypatch.setattr(module, "ROWS_WORTH_THREADS", 0)
    assert result(3) == result(1)


@pytest.mark.parametrize("text", ["", "y", "1", "-2"])
@pytest.mark.parametrize("odd", ["1", "", " y", None])
def test_a_packed_column_is_searched_in_every_chunk(text, odd):
    cells = ["0", "1", "-2"] * 60 + [odd, "0"]
    batches = ([pa.array(cells[at : at + 90], pa.string())] for at in range(0, len(cells), 90))
    [column] = packed_columns(batches)
    assert pa.types.is_dictionary(column.type)
    assert holds(column, text).tolist() == [(cell or "").strip() == text for cell in cells]

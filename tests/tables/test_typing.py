"""How cells become numbers, dates, categories and labels."""

from math import inf

import pytest

from ginitree_service.tables import (
    TableError,
    check_columns,
    format_datetime,
    match_labels,
    preview,
    profile,
    read_labels,
    type_columns,
)
from tests.tables.support import as_list, one_column, read, values

DAY = 86400


def x_of(*cells, job=None, **options):
    return values(one_column(*cells, **options), ["x"], **(job or {}))["x"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "NA", "n/a", "null", "#N/A", "?", "NaN", ""], [1.5, *[None] * 7]),
        (["1.0000000000000002", "1e-9", "1750000001"], [1.0000000000000002, 1e-9, 1750000001]),
        (["inf", "-Infinity", "+.5", "5."], [inf, -inf, 0.5, 5]),
        (["−3", "(4.5)", "6-", "１２"], [-3, -4.5, -6, 12]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "1,234,567", "12,34,567"], [1234, 1234567, 1234567]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1'234.5", "1 000"], [1234.5, 1000]),
        (["$1,200.50", "-$3", "NA"], [1200.5, -3, None]),
        (["45%", "7.5 %"], [45, 7.5]),
        (["9007199254740992", "1e30"], [2**53, 1e30]),
        (["1970-01-02", "NA", "1970-01-01T00:00:01.5Z"], [DAY, None, 1.5]),
        (["02.01.1970 12:00 am", "13.01.1970 12:30 pm"], [DAY, 12.5 * DAY + 1800]),
        (["NA", "None", "EU", "", "NaN"], ["NA", "None", "EU", None, None]),
        (["007", "07", "7", "7.0"], ["007", "07", "7", "7"]),
        (["9007199254740993", "9007199254740992.0"], ["9007199254740993", "9007199254740992"]),
        (["2", "3", "4", "5more"], ["2", "3", "4", "5more"]),
        (["2", "4", "more"] * 2, ["2", "4", "more"] * 2),
        (["Oslo", "OSLO", "Oslo", "a", "A"], ["Oslo", "Oslo", "Oslo", "a", "A"]),
        (["it's", "it’s", "it's", "ａｂ", "ab"], ["it's", "it's", "it's", "ab", "ab"]),
        (["yes", "no"], ["yes", "no"]),
        (["1.2.10", "1.10.12"], ["1.2.10", "1.10.12"]),
        (["12A", "14C"], ["12A", "14C"]),
    ],
    ids=str,
)
def test_a_column_is_read_as(cells, expected):
    assert x_of(*cells) == expected


def test_the_type_comes_from_every_row():
    assert x_of(*range(30_000), "4.25")[-2:] == [29_999, 4.25]
    with pytest.raises(TableError, match="Row 30001 of column 'x' holds 'oops'"):
        x_of(*range(30_000), "oops")


@pytest.mark.parametrize(
    ("cells", "message", "fix", "expected"),
    [
        (["1,234", "5"], "Row 1 .* '1,234'.* decimal=comma", {"decimal": "comma"}, [1.234, 5]),
        (["5", "1,234"], "Row 2 .* decimal=point", {"decimal": "point"}, [5, 1234]),
        (["02/01/1970"], "date_order=dmy", {"date_order": "dmy"}, [DAY]),
        (["02/01/1970"], "date_order=mdy", {"date_order": "mdy"}, [31 * DAY]),
        (["1", "2", "two", "4"], "Row 3 .* 'two'.* column_types", "numeric", [1, 2, None, 4]),
        (["1.5", "x", "x", "x", "2.5", "3"], "Row 2", "numeric", [1.5, *[None] * 3, 2.5, 3]),
        (["1.50", "2", "two"], "Row 3", "categorical", ["1.50", "2", "two"]),
        (["1.5", "2,5"], "decimal point, but row 2 holds '2,5'", "numeric", [1.5, 2.5]),
        (["1.5", "2.5", "07"], "Row 3 .* lose digits", "numeric", [1.5, 2.5, 7]),
        (["1.5 kg", "2 kg"], "a number with a unit", "numeric", [1.5, 2]),
        (["1970-01-02", "1970-01-01", "1970-02-30"], "Row 3", "datetime", [DAY, 0, None]),
    ],
    ids=str,
)
def test_a_doubt_names_its_cause_and_what_settles_it(cells, message, fix, expected):
    with pytest.raises(TableError, match=message):
        x_of(*cells)
    if isinstance(fix, dict):
        assert x_of(*cells, **fix) == expected
    else:
        check_columns(profile(one_column(*cells)), ["x"], column_types={"x": fix})
        assert x_of(*cells, job={"column_types": {"x": fix}}) == expected


def test_an_option_that_the_column_contradicts_is_refused():
    with pytest.raises(TableError, match="Other rows have the month first"):
        x_of("01/02/2024", "01/31/2024", date_order="dmy")


def test_other_columns_settle_a_decimal_mark_and_semicolons_alone_do_not():
    assert values(read("a;b\n3.750;39,1\n"))["a"] == [3750]
    assert values(read("a;b\n3.750;39.1\n"))["a"] == [3.75]
    for text in ("a;b\n3.750;39\n", 'a,b\n3.750,"1,2"\n'):
        with pytest.raises(TableError, match="decimal=point"):
            values(read(text))


def test_a_doubtful_column_blocks_only_a_job_that_uses_it():
    table = read([{"ok": 1, "tags": ["a"], "day": "01/02/2024"}])
    profiles = profile(table)
    assert values(table, ["ok"]) == {"ok": [1]}
    check_columns(profiles, ["OK"])
    with pytest.raises(
        TableError, match=r"""Row 1 of column 'tags' holds \["a"\], which is nest"""
    ):
        check_columns(profiles, ["tags"], column_types={"tags": "categorical"})
    with pytest.raises(TableError, match="date_order"):
        check_columns(profiles, ["day"], column_types={"day": "datetime"})
    with pytest.raises(TableError, match=r"no column 'tag'\. Did you mean 'tags'"):
        check_columns(profiles, [], case_sensitive=["tag"])


def test_a_declared_type_reads_the_cells_again():
    assert x_of("19700102", job={"column_types": {"X": "datetime"}}) == [DAY]
    assert x_of("10", "10.0", job={"column_types": {"x": "categorical"}}) == ["10", "10"]
    with pytest.raises(TableError, match="no cell of the column is a number"):
        x_of("ash", "elm", job={"column_types": {"x": "numeric"}})
    with pytest.raises(TableError, match="mixes the units 'g', 'kg'"):
        x_of("1 kg", "300 g", job={"column_types": {"x": "numeric"}})


def test_merges_are_reported_and_can_be_turned_off():
    table = one_column("Oslo", "OSLO", "Oslo", "Oslo.")
    (merged,) = type_columns(table, ["x"])[2]
    assert "'OSLO → Oslo', 'Oslo. → Oslo'" in merged
    assert values(table, ["x"], case_sensitive=["x"])["x"] == ["Oslo", "OSLO", "Oslo", "Oslo."]


def test_json_keeps_long_numbers_and_tells_true_from_one():
    table = read({"columns": {"id": [10**25 + 1, 10**25 + 2, 3], "mix": [True, "no", 1]}})
    assert values(table) == {
        "id": [str(10**25 + 1), str(10**25 + 2), "3"],
        "mix": ["true", "no", "1"],
    }


def test_the_profile_and_the_preview_show_the_table_as_read():
    table = read("n;c;d;odd\n1,5;b;3 Jan 1970;1\nNA;a;;2\n4,5;b;1970-01-01;x\ninf;;;3\n")
    n, c, d, odd = profile(table)
    assert (n.type, n.missing, n.distinct, n.min, n.max, n.mean) == ("numeric", 1, 3, 1.5, 4.5, 3)
    assert n.choices == ["Read with a decimal comma.", "Read as missing: 'NA'."]
    assert [(level.value, level.rows) for level in c.levels] == [("b", 2), ("a", 1)]
    assert (d.type, d.min, d.mean, d.max) == ("datetime", "1970-01-01", "1970-01-02", "1970-01-03")
    assert (odd.type, odd.settled_by) == ("numeric", ["numeric", "categorical"])
    assert preview(table, 2) == [
        {"n": 1.5, "c": "b", "d": "1970-01-03", "odd": "1"},
        {"n": None, "c": "a", "d": None, "odd": "2"},
    ]
    assert preview(table, 9)[3]["n"] == "inf"


def test_a_threshold_is_shown_as_a_date():
    shown = [format_datetime(seconds) for seconds in (-DAY, 1.5 * DAY, inf)]
    assert shown == ["1969-12-31", "1970-01-02T12:00:00Z", "inf"]


def json_column(*cells):
    return read({"columns": {"x": cells}})


@pytest.mark.parametrize(
    ("table", "labels"),
    [
        (json_column("7", "12", None), ["7", "12", None]),
        (json_column(12, 7.0, 0.5), [12, 7, 0.5]),
        (json_column(True, False), [True, False]),
        (json_column("True", "False", "4.0"), ["True", "False", "4.0"]),
        (json_column(2**60 + 1, 9), [2**60 + 1, 9]),
        (json_column("a", "b", 1), ["a", "b", "1"]),
        (one_column("12", "7.0", "NA"), [12, 7, None]),
        (one_column("TRUE", "false", "true"), [True, False, True]),
        (one_column("007", "7"), ["007", "7"]),
        (one_column("2024-01-31", "2024-01-30"), ["2024-01-31", "2024-01-30"]),
        (one_column("R&D <new>", "yes", "Yes", "yes"), ["R&D <new>", "yes", "yes", "yes"]),
    ],
)
def test_labels_keep_their_type_and_classes_are_sorted(table, labels):
    column = read_labels(table, "x")
    assert repr(as_list(column)) == repr(labels)
    assert list(column.levels) == sorted(set(labels) - {None})


def test_a_csv_target_of_digits_stays_text_on_request():
    column = read_labels(one_column("7", "12"), "x", column_types={"x": "categorical"})
    assert column.levels == ("12", "7")


@pytest.mark.parametrize(
    ("table", "classes", "labels"),
    [
        (one_column("7.0", "0.50", "NA", "9", "z"), [0.5, 7], [7, 0.5, None, 9, "z"]),
        (json_column(7, "12"), ["12", "7"], ["7", "12"]),
        (one_column("TRUE", "false"), [False, True], [True, False]),
        (one_column("YES", "A", ""), ["a", "yes"], ["yes", "A", None]),
    ],
)
def test_new_labels_are_matched_to_a_models_classes(table, classes, labels):
    column = match_labels(table, "x", classes)
    assert repr(as_list(column)) == repr(labels)
    assert list(column.levels[: len(classes)]) == classes

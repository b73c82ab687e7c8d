"""The one table reader, and the one set of rules that turns cells into values.

bytes → `read_table` → `Table` → `type_columns` and `read_labels` to train, `Encoder` to predict.
"""

from .dates import format_datetime
from .encoder import Encoder
from .errors import TableError, TooLargeError
from .from_json import table_from_columns, table_from_json
from .inference import type_columns
from .labels import match_labels, read_labels
from .options import ColumnType, Limits, ReadOptions
from .profiles import ColumnProfile, LevelCount, check_columns, preview, profile
from .reader import read_table, warm_up
from .rules import ColumnRule
from .storage import load_chunks, load_table, save_table
from .strict_json import parse_json
from .table import Table, find_name
from .writers import MEDIA_TYPES, ResultFormat, write_table

__all__ = [
    "MEDIA_TYPES",
    "ColumnProfile",
    "ColumnRule",
    "ColumnType",
    "Encoder",
    "LevelCount",
    "Limits",
    "ReadOptions",
    "ResultFormat",
    "Table",
    "TableError",
    "TooLargeError",
    "check_columns",
    "find_name",
    "format_datetime",
    "load_chunks",
    "load_table",
    "match_labels",
    "parse_json",
    "preview",
    "profile",
    "read_labels",
    "read_table",
    "save_table",
    "table_from_columns",
    "table_from_json",
    "type_columns",
    "warm_up",
    "write_table",
]

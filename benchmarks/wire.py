"""A matrix as each protocol's request, and the labels in its reply."""

import io
import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from tritonclient.http import InferenceServerClient, InferInput

from benchmarks.onnx_peer import NAMES

JSON = {"Content-Type": "application/json"}
ARROW = "application/vnd.apache.arrow.stream"
JSON_LENGTH = "Inference-Header-Content-Length"


class Format(NamedTuple):
    write: Callable  # matrix → (body, headers)
    read: Callable  # reply → labels


def as_json(build):
    return lambda matrix: (json.dumps(build(matrix)).encode(), JSON)


def records(matrix):
    return [dict(zip(NAMES, row, strict=True)) for row in matrix.tolist()]


def tensor(name, values):
    return {
        "name": name,
        "datatype": "FP64",
        "shape": values.shape,
        "data": values.ravel().tolist(),
    }


def v2_columns(matrix):
    inputs = [tensor(name, matrix[:, [at]]) for at, name in enumerate(NAMES)]
    return {"parameters": {"content_type": "pd"}, "inputs": inputs}


def v2_binary(matrix):
    given = InferInput("x", list(matrix.shape), "FP64").set_data_from_numpy(matrix)
    body, length = InferenceServerClient.generate_request_body([given])
    return body, {JSON_LENGTH: str(length)}


def arrow(matrix):
    pl.DataFrame(matrix, NAMES, orient="row").write_ipc_stream(body := io.BytesIO())
    return body.getvalue(), {"Content-Type": ARROW, "Accept": ARROW}


def listed(reply):
    return reply.json()["predictions"]


def in_tensor(reply):
    length = reply.headers.get(JSON_LENGTH)
    result = InferenceServerClient.parse_response_body(reply.content, header_length=length)
    return np.ravel(result.as_numpy("predict"))


ROWS = Format(as_json(lambda matrix: {"rows": records(matrix)}), listed)
ARROW_STREAM = Format(arrow, lambda reply: pl.read_ipc_stream(reply.content)["prediction"])
V2_MATRIX = Format(as_json(lambda matrix: {"inputs": [tensor("x", matrix)]}), in_tensor)
V2_COLUMNS = Format(as_json(v2_columns), in_tensor)
V2_BINARY = Format(v2_binary, in_tensor)
SPLIT = Format(
    as_json(lambda matrix: {"dataframe_split": {"columns": NAMES, "data": matrix.tolist()}}), listed
)
RECORDS = Format(as_json(lambda matrix: {"dataframe_records": records(matrix)}), listed)

"""The usual way to serve a forest: FastAPI, pydantic models and ONNX Runtime."""

import os

import numpy as np
import onnxruntime
from fastapi import FastAPI
from pydantic import BaseModel, create_model

NAMES = [f"x{index:02}" for index in range(20)]
Row = create_model("Row", **dict.fromkeys(NAMES, (float, ...)))


class Request(BaseModel):
    rows: list[Row]


class Reply(BaseModel):
    predictions: list[int]
    probabilities: list[list[float]]


def create_app():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, app = onnxruntime.InferenceSession(os.environ["MODEL"], options), FastAPI()

    # On the event loop, which is its faster form.
    @app.post("/predict")
    async def predict(request: Request) -> Reply:
        matrix = np.array([list(vars(row).values()) for row in request.rows], np.float32)
        labels, shares = session.run(None, {"X": matrix})
        return Reply(predictions=labels.tolist(), probabilities=shares.tolist())

    return app

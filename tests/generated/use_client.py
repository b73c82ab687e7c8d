"""`use_client.py URL KEY loans.csv`, with nothing of ginitree's but the generated package."""

import csv
import io
import sys
from pathlib import Path

from generated import AuthenticatedClient, models
from generated.api.datasets import create_dataset
from generated.api.jobs import create_job
from generated.api.mlflow import invoke
from generated.api.models import get_model
from generated.api.predict import predict
from generated.api.v2 import get_model_metadata, infer
from generated.types import File

url, key, path = sys.argv[1:]
content = Path(path).read_bytes()
rows = list(csv.DictReader(io.StringIO(content.decode())))
truth = [row.pop("approved") for row in rows]

with AuthenticatedClient(url, key, raise_on_unexpected_status=True) as client:
    dataset = create_dataset.sync(client=client, body=File(io.BytesIO(content)))
    assert dataset.rows == len(rows)

    params = models.TreeParams.from_dict({"prune": "none"})
    request = models.TrainJob("approved", dataset.id, name="loans", params=params)
    job = create_job.sync(client=client, body=request, wait=120)
    assert job.status == "succeeded", job
    assert get_model.sync("loans", client=client).id == job.model_id

    for table in (models.JsonTable.from_dict({"rows": rows}), File(io.BytesIO(content))):
        assert predict.sync("loans", client=client, body=table).predictions == truth

    invocation = models.Invocation(instances=rows)
    assert invoke.sync("loans", client=client, body=invocation).predictions == truth

    inputs = [
        models.RequestInput(
            column.name,
            [len(rows)],
            models.RequestInputDatatype(column.datatype),
            [row[column.name] for row in rows],
        )
        for column in get_model_metadata.sync("loans", client=client).inputs
    ]
    reply = infer.sync("loans", client=client, body=models.InferenceRequest(inputs))
    assert reply.outputs[0].data == truth

    assert "'loans'" in get_model.sync("lons", client=client).detail
    assert "'loans'" in get_model_metadata.sync("lons", client=client).error

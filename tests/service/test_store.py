from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from ginitree_service.errors import StartupError
from ginitree_service.jobs.base import Run
from ginitree_service.jobs.train import TrainJob
from ginitree_service.settings import Settings
from ginitree_service.store import Store
from ginitree_service.store.schema import metadata
from ginitree_service.tables import Limits, ReadOptions


@pytest.fixture
def store(tmp_path):
    with closing(Store(Settings(data_dir=tmp_path))) as store:
        yield store


def test_the_migrations_build_the_declared_schema(store):
    with store.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_catalogue_from_a_later_version_is_left_alone(store):
    with store.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StartupError, match="newer"):
        store.database.migrate()


def test_only_the_owner_can_read_the_signing_key(store, tmp_path):
    assert (tmp_path / "signing.key").stat().st_mode & 0o777 == 0o600


def train(store, step):
    """Runs a training job, with `step` in the place of the queue's."""
    request = TrainJob(columns={"x": [1, 2], "y": ["a", "b"]}, target="y", name="m")
    source = request.source(store.datasets, ReadOptions(), Limits())
    with store.datasets.adding(source.dataset, source.sent) as connection:
        store.jobs.add(connection, "job_1", request.stored_form(source.dataset.id), None, None)
    run = Run(store, store.jobs.start("job_1"), threads=1)
    run.step = step
    request.run(run)
    return store.jobs.get("job_1").status, store.models.page(0, 10, None)[1]


def test_steps_that_run_twice_make_one_model(store, tmp_path):
    assert train(store, lambda _name, work: [work(), work()][1]) == ("succeeded", 1)
    assert len(list(tmp_path.rglob("*.joblib"))) == 1


def test_a_job_cancelled_at_the_last_moment_leaves_no_model(store, tmp_path):
    def step(name, work):
        if name == "publish":
            store.jobs.cancel("job_1")
        return work()

    assert train(store, step) == ("cancelled", 0)
    assert not list(tmp_path.rglob("*.joblib"))

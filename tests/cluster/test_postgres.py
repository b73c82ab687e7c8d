"""PostgreSQL as it is deployed: behind a pooler, read-only for a while, or with few rights."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg

from ginitree_service.jobs.kinds import train
from ginitree_service.store.outages import waiting_out_outages
from testbed.server import Server, Worker, eventually, refusal, run
from tests.service.durability import SPREAD, long_forest, outcomes
from tests.service.test_store import training

TABLE = {"x": [1, 2, 8, 9], "y": list("aabb")}


def test_behind_pgbouncer_processes_start_together_and_run_jobs(fresh, postgres, api, tmp_path):
    with postgres.pooled(fresh.name) as url, ExitStack() as stack, ThreadPoolExecutor() as pool:
        settings = fresh.settings | SPREAD | {"database_url": url}
        server, worker = pool.map(
            lambda kind: stack.enter_context(kind(tmp_path / kind.__name__, **settings)),
            [Server, Worker],
        )
        assert outcomes(server, fresh.files) == outcomes(api, api.files)
        stack.close()
        assert '"warning"' not in server.log + worker.log
        # Nothing is left in the sessions, which other programs may share.
        with psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection:
            left = """
                SELECT current_setting('idle_in_transaction_session_timeout'),
                    (SELECT count(*) FROM pg_prepared_statements),
                    (SELECT count(*) FROM pg_locks JOIN pg_database ON oid = database
                        WHERE locktype = 'advisory' AND datname = current_database())
            """
            assert {connection.execute(left).fetchone() for _ in range(20)} == {("0", 0, 0)}


def test_a_read_only_database_gives_503_to_writes_and_costs_no_job(
    fresh, postgres, noise, tmp_path
):
    with Server(tmp_path, **fresh.settings, threads=1) as server:
        model = server.train(TABLE)
        job = server.submit(**long_forest(server, noise, 80))
        eventually(lambda: server.job(job["id"])["progress"])
        with postgres.read_only(fresh.name):
            assert "read-only" in refusal(server.post("/v1/datasets", content="x\n1\n"), 503)
            assert "read-only" in refusal(server.delete(f"/v1/models/{model['id']}"), 503)
            assert eventually(server.problems) == ["The database takes no writes."]
            with Server(tmp_path / "replica", **fresh.settings, run_jobs=False) as replica:
                assert replica.labels(model, TABLE) == TABLE["y"]
            assert "read-only" in run("worker", data_dir=tmp_path / "w", **fresh.settings).stderr
        assert server.job(job["id"], wait=200)["status"] == "succeeded"
        server.train(TABLE)
        eventually(lambda: not server.problems())


def test_the_first_write_after_a_read_only_time_succeeds(fresh, postgres, tmp_path):
    with fresh.opened(tmp_path) as store:
        database = store.database
        with postgres.read_only(fresh.name):
            database.check_reading()
        database.check_writing()
        with database.read() as connection:
            assert connection.exec_driver_sql("SHOW transaction_read_only").scalar() == "off"


def test_a_model_waits_for_the_database_and_is_not_trained_again(
    fresh, postgres, tmp_path, monkeypatch, caplog
):
    fits, fit = [], train.fit
    with fresh.opened(tmp_path) as store, ExitStack() as outage:

        def fit_and_fail_over(*arguments, **options):
            fits.append(outage.enter_context(postgres.read_only(fresh.name)))
            return fit(*arguments, **options)

        def recover():
            eventually(lambda: "read-only" in caplog.text)
            outage.close()

        monkeypatch.setattr(train, "fit", fit_and_fail_over)
        request, job = training(store)
        threading.Thread(target=recover, daemon=True).start()
        with waiting_out_outages(job.stop):
            request.run(job)
        assert (store.jobs.get(job.job_id).status, len(fits)) == ("succeeded", 1)


def test_a_role_with_too_few_rights_is_told_which_it_needs(fresh, postgres, tmp_path):
    role = fresh.name
    settings = fresh.settings | {"database_url": postgres.url(fresh.name, role)}
    postgres.execute(f"CREATE ROLE {role} LOGIN")
    postgres.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC", database=fresh.name)
    for place in ("SCHEMA public", f"DATABASE {fresh.name}"):
        ended = run("worker", data_dir=tmp_path, **settings)
        assert ended.returncode == 1
        assert f"permission denied for {place.lower()}" in ended.stderr
        assert "grant it CREATE" in ended.stderr
        postgres.execute(f"GRANT CREATE ON {place} TO {role}", database=fresh.name)
    with Server(tmp_path, **settings) as server:
        server.train(TABLE)
    assert '"warning"' not in server.log


def test_a_replica_with_no_model_loaded_is_unready_without_its_database(fresh, postgres, tmp_path):
    with Server(tmp_path, **fresh.settings, run_jobs=False) as server, postgres.crashed():
        assert "database" in refusal(server.get("/health/ready"), 503)

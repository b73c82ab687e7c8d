"""The catalogue's tables. A change here needs a migration; a test compares the two."""

import secrets
from datetime import UTC, datetime

import sqlalchemy as sa


class UtcTime(sa.TypeDecorator[datetime]):
    """SQLite drops the time zone, so times are stored in UTC and given it back when read."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def now() -> datetime:
    return datetime.now(UTC)


JOB_ID_PREFIX = "job_"
MODEL_ID_PREFIX = "mdl_"


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(10)


metadata = sa.MetaData()

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("created_at", UtcTime, nullable=False, index=True),
    sa.Column("name", sa.Text),
    sa.Column("profile", sa.JSON, nullable=False),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("created_at", UtcTime, nullable=False, index=True),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("progress", sa.Double, nullable=False),
    sa.Column("request", sa.JSON, nullable=False),
    sa.Column("dataset_id", sa.Text, nullable=False),
    sa.Column("model_id", sa.Text),
    sa.Column("result", sa.JSON),
    sa.Column("error", sa.Text),
    sa.Column("warnings", sa.JSON, nullable=False),
    sa.Column("started_at", UtcTime),
    sa.Column("finished_at", UtcTime),
    sa.Column("idempotency_key", sa.Text, unique=True),
    sa.Column("request_digest", sa.Text),
)

# Outlives a name's models, so that `name@3` never comes to mean another model.
model_names = sa.Table(
    "model_names",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),
)

models = sa.Table(
    "models",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("created_at", UtcTime, nullable=False, index=True),
    sa.Column("name", sa.Text, sa.ForeignKey("model_names.name"), nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("dataset_id", sa.Text),
    sa.Column("job_id", sa.Text, unique=True),
    sa.Column("parent_id", sa.Text),
    sa.Column("file", sa.JSON, nullable=False),
    sa.Column("summary", sa.JSON, nullable=False),
    sa.Column("recipe", sa.JSON, nullable=False),
    sa.UniqueConstraint("name", "version"),
)

aliases = sa.Table(
    "aliases",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("alias", sa.Text, primary_key=True),
    sa.Column("model_id", sa.Text, sa.ForeignKey("models.id"), nullable=False, index=True),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("created_at", UtcTime, nullable=False),
)

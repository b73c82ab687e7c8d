"""Every setting. Each is read from GINITREE_<NAME>, unless the command line gives it."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ByteSize, Field, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from ginitree_service.errors import StartupError

Secret = Annotated[SecretStr, Field(min_length=16)]

ENVIRONMENT = SettingsConfigDict(env_prefix="GINITREE_", env_ignore_empty=True, frozen=True)


class Settings(BaseSettings):
    model_config = ENVIRONMENT

    host: str = "127.0.0.1"
    """The address to listen on."""
    port: int = Field(8000, ge=0, le=65535)
    """The port to listen on; 0 takes a free one."""
    data_dir: Path = Path("ginitree-data")
    """The folder that holds the catalogue, the files and the signing key."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """At `debug`, every request is logged."""

    api_key: SecretStr | None = None
    """A key that may do everything."""
    predict_api_key: SecretStr | None = None
    """A key that may only predict."""
    signing_key: Secret | None = None
    """Signs model files, in place of the generated `signing.key`."""

    threads: PositiveInt | None = None
    """The threads of one job or large prediction. By default, one for each core."""
    portable_kernels: bool = False
    """Compile for any x86-64-v3 processor if this is one, so that machines can share kernels."""
    worker_jobs: PositiveInt = 2
    """How many jobs a worker runs at once."""
    worker_nice: int = Field(19, ge=0, le=19)
    """How far a worker lowers its priority, so that training does not slow predictions."""
    max_queued_jobs: PositiveInt = 1000
    """The most jobs that may be waiting to start."""
    model_cache_bytes: ByteSize = ByteSize(2**30)
    """How much memory loaded models may take. The one last used always stays."""

    max_json_bytes: ByteSize = ByteSize(2**28)
    """The largest JSON request, such as a job with its rows. Table routes have `max_bytes`."""
    max_explain_work: PositiveInt = 500_000_000
    """The most rows × nodes that one request may have explained."""
    max_explain_bytes: ByteSize = ByteSize(2**26)
    """The largest reply of explanations, as estimated before any is worked out."""
    max_importance_work: PositiveInt = 50_000_000
    """The most rows × features × trees for permutation importance without a job."""


Loaded = TypeVar("Loaded", bound=BaseSettings)


def load(kind: type[Loaded], **given: Any) -> Loaded:
    """Settings, with the values from the command line (None where it gave none) on top."""
    try:
        return kind(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        faults = (f"GINITREE_{str(e['loc'][0]).upper()}: {e['msg']}." for e in error.errors())
        raise StartupError(" ".join(faults)) from None


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False

"""Probes for an orchestrator."""

from typing import Literal

from fastapi import HTTPException
from sqlalchemy.exc import SQLAlchemyError

from ginitree.schemas import Schema
from ginitree_service.api.problems import declares
from ginitree_service.api.routing import Service, new_router

router = new_router("health")


class Health(Schema):
    """The service is well."""

    status: Literal["ok"] = "ok"


@router.get("/health/live")
async def check_liveness() -> Health:
    """Answers for as long as the process does."""
    return Health()


@router.get("/health/ready", responses=declares(503))
def check_readiness(services: Service) -> Health:
    """Answers once the kernels are loaded, while the database and the file store can be read."""
    try:
        services.store.database.check()
    except SQLAlchemyError:
        raise HTTPException(503, "The database does not answer.") from None
    try:
        services.store.files.check()
    except OSError:
        raise HTTPException(503, "The file store cannot be read.") from None
    return Health()

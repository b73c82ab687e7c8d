"""Probes for an orchestrator."""

import logging
from typing import Literal

from fastapi import APIRouter, HTTPException

from ginitree.errors import GinitreeError
from ginitree.schemas import Schema
from ginitree_service.api.problems import declares
from ginitree_service.api.routing import Service

log = logging.getLogger(__name__)

router = APIRouter(tags=["health"])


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
    store = services.store
    # This route is open to anyone, so the reasons go only to the log.
    for part, check in (("database", store.database.check), ("file store", store.check_files)):
        try:
            check()
        except (GinitreeError, OSError) as error:
            log.warning("%s", error)
            raise HTTPException(503, f"The {part} does not answer.") from None
    return Health()

"""MLflow's scoring formats."""

from fastapi import APIRouter

router = APIRouter(tags=["predict"])

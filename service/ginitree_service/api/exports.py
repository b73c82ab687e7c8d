"""Models out of the service and into it."""

from fastapi import APIRouter

router = APIRouter(tags=["models"])

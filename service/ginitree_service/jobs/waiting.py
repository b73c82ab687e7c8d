"""Waiting for jobs to end. One query serves all who wait, however many they are."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from ginitree.errors import GinitreeError
from ginitree_service.schemas.jobs import Job
from ginitree_service.store.store import Store

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.003, 0.25


class Waiters:
    def __init__(self, store: Store, stopping: threading.Event) -> None:
        self._store = store
        self._stopping = stopping
        self._waiting: defaultdict[str, set[asyncio.Future[Job | None]]] = defaultdict(set)
        self._poller: asyncio.Task[None] | None = None
        self._new_job = asyncio.Event()

    async def ended(self, job_id: str) -> Job | None:
        """The job once it has ended. None if the service stops, or the job cannot be read."""
        if job_id not in self._waiting:
            self._new_job.set()
        if self._poller is None or self._poller.done():
            self._poller = asyncio.create_task(self._poll())
        answer = asyncio.get_running_loop().create_future()
        self._waiting[job_id].add(answer)
        try:
            return await answer  # type: ignore[no-any-return]
        finally:
            self._waiting[job_id].discard(answer)
            if not self._waiting[job_id]:
                del self._waiting[job_id]

    async def _poll(self) -> None:
        start = time.monotonic()
        while self._waiting:
            if self._new_job.is_set():
                self._new_job.clear()
                start = time.monotonic()
            # Poll often at first, so that the delay is a small share of the time that the job took.
            await asyncio.sleep(_SHORTEST_PAUSE)
            with suppress(TimeoutError):
                async with asyncio.timeout(min((time.monotonic() - start) / 50, _LONGEST_PAUSE)):
                    await self._new_job.wait()
            news: dict[str, Job | None] = dict.fromkeys(self._waiting)
            if not self._stopping.is_set():
                # Each waiter then queries for itself, and gets the error.
                with suppress(Exception):
                    news = await asyncio.to_thread(self._ended_among, list(news))
            for job_id, job in news.items():
                for answer in self._waiting.get(job_id, ()):
                    if not answer.done():
                        answer.set_result(job)

    def _ended_among(self, job_ids: Iterable[str]) -> dict[str, Job | None]:
        unfinished = self._store.jobs.unfinished_ids()
        ended: dict[str, Job | None] = dict.fromkeys(set(job_ids) - unfinished)
        for job_id in ended:
            with suppress(GinitreeError):  # It has been deleted since.
                ended[job_id] = self._store.jobs.get(job_id)
        return ended

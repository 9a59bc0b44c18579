"""Waiting for a reconciler to have looked at a record, to show that it then did nothing."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

_awaited = {}


def observed(reconciler):
    async def reconcile(job):
        ended = _awaited.get(job.record.id)
        pause = await reconciler.reconcile(job)
        if ended:
            ended.set()
        return pause

    return replace(reconciler, reconcile=reconcile)


@asynccontextmanager
async def then_reconciled(record_id):
    """The block ends once a run that began after it was entered has returned."""
    ended = _awaited[record_id] = asyncio.Event()
    try:
        yield
        await asyncio.wait_for(ended.wait(), 120)
    finally:
        del _awaited[record_id]


async def next_run(record_id):
    """For a reconciler that runs again by itself."""
    async with then_reconciled(record_id):
        pass

"""Counts and times calls to a cloud."""

import time
from asyncio import CancelledError
from collections.abc import Awaitable
from typing import TypeVar

from adapters.telemetry.metrics import CLOUD_CALL_SECONDS, CLOUD_CALLS
from adapters.telemetry.served import ABORTED, INTERNAL, OK
from entities.clouds.cloud import AccessCheck, CloudError, CloudFailure

T = TypeVar("T")


async def measured(cloud: str, operation: str, call: Awaitable[T]) -> T:
    started, result = time.monotonic(), INTERNAL
    try:
        answer = await call
        result = _verdict(answer) if isinstance(answer, AccessCheck) else OK
        return answer
    except CloudError as error:
        result = error.failure
        raise
    except CancelledError:
        result = ABORTED
        raise
    finally:
        CLOUD_CALLS.add(cloud, operation, result)
        CLOUD_CALL_SECONDS.observe(time.monotonic() - started, cloud, operation)


def _verdict(check: AccessCheck) -> str:
    if check.ok:
        return OK
    return CloudFailure.TRANSIENT if check.retryable else CloudFailure.CREDENTIALS

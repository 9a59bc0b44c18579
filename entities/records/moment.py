"""A time that a caller gives."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator


def _with_offset(moment: datetime) -> datetime:
    if moment.tzinfo is None:
        raise ValueError("needs an offset from UTC, as in 2030-01-31T12:00:00Z")
    if not 1970 <= moment.year < 9999:
        raise ValueError("must lie between the years 1970 and 9998")
    return moment


Moment = Annotated[datetime, AfterValidator(_with_offset)]

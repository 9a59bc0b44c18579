"""Responses as JSON."""

from functools import partial

import orjson

# Records that are read for a view have times without a zone, which decode faster.
encoded = partial(orjson.dumps, option=orjson.OPT_UTC_Z | orjson.OPT_NAIVE_UTC)

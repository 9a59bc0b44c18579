"""The API client and the output code that the commands share."""

import sys

# httpx does without its own command line, which would load Click, Pygments and Rich.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]

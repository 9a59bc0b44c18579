"""Idempotency keys."""

from typing import Any

from entities.kind import Kind

KINDS: tuple[Kind[Any], ...] = ()
CONTENTS: tuple[Kind[Any], ...] = ()

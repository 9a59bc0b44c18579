"""Which plugins know of which clusters."""

from typing import Any

from entities.kind import Kind

KINDS: tuple[Kind[Any], ...] = ()
CONTENTS: tuple[Kind[Any], ...] = ()

"""How large a query may be."""

from dataclasses import dataclass


@dataclass(frozen=True)
class QueryLimits:
    tokens: int = 20_000
    depth: int = 20
    aliases: int = 200
    cost: int = 500_000

"""What agents call: their program, and the tunnel."""

from starlette.routing import BaseRoute

from app.settings import Settings
from services.backend import Backend


def routes(backend: Backend, settings: Settings) -> list[BaseRoute]:
    return []

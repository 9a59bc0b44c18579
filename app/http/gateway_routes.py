"""What VPN gateways call, with a credential that is good for nothing else."""

from starlette.routing import BaseRoute

from app.settings import Settings
from services.backend import Backend


def routes(backend: Backend, settings: Settings) -> list[BaseRoute]:
    return []

"""Subscriptions, over `graphql-transport-ws`."""

from starlette.routing import BaseRoute

from app.settings import Settings
from schema.execution import Executor
from services.backend import Backend


def routes(backend: Backend, executor: Executor, settings: Settings) -> list[BaseRoute]:
    return []

"""Finds the database: the one that the settings name, or the embedded one, which it starts."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from importlib import import_module

from adapters.mongo.embedded import embedded_mongo, running_url
from adapters.system.user import acting_as
from adapters.toolchain import MONGOD, locate
from app.server.data_directory import DirectoryInUse
from app.settings.settings import Settings


@dataclass(frozen=True)
class DatabaseAddress:
    url: str = field(repr=False)
    is_unused: bool = False
    """Whether it is certain that no other process works on it."""


@asynccontextmanager
async def database_address(
    settings: Settings, *, share: bool = False, meanwhile: Callable[[], object] | None = None
) -> AsyncIterator[DatabaseAddress]:
    """With `share`, use the embedded database of a running server rather than be refused.

    `meanwhile` is called while an embedded database starts, if one has to.
    """
    directory = settings.directory()
    if not share:
        directory.require_same_user()
    owner = directory.other_owner() if share else None
    if owner:
        # That user may be unable to read root's installation.
        import_module("filelock")
    async with AsyncExitStack() as stack:
        with ExitStack() as as_owner:
            as_owner.enter_context(acting_as(owner))
            directory.create()
            url = settings.mongo_url.get_secret_value() if settings.mongo_url else None
            if url is None:
                try:
                    stack.enter_context(directory.exclusively())
                except DirectoryInUse:
                    if not share or (url := running_url(directory.database)) is None:
                        raise
            is_unused = url is None
            if url is None:
                mongod = await locate(
                    MONGOD, override=settings.mongod_path, cache_dir=settings.cache_dir
                )
                # Once mongod runs, this is root again, and must not start another.
                started = as_owner.close if owner else meanwhile
                embedded = embedded_mongo(directory.database, mongod, started, restart=not owner)
                url = await stack.enter_async_context(embedded)
        yield DatabaseAddress(url, is_unused)

"""`fleetgraph doctor`."""

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import typer

from app.cli.connection import DataDirOption
from app.cli.exit_codes import ExitCode
from entities.errors import StartupError, Unavailable

if TYPE_CHECKING:
    from app.settings.settings import Settings
    from services.installation.doctor import Finding


def doctor(data_dir: DataDirOption = None) -> None:
    """Check a server's database, indexes, keys and programs.

    Run it with the server's settings, whether or not that is running. It repairs nothing.
    """
    from app.cli.client.terminal import one_line, say
    from app.cli.installation.database import run_to_end, servers_settings
    from services.installation.doctor import Verdict

    async def report() -> set[Verdict]:
        verdicts = set()
        async for each in _findings(servers_settings(data_dir)):
            say(f"{each.verdict:<9}{each.subject:<13}{one_line(each.text)}")
            verdicts.add(each.verdict)
        return verdicts

    if Verdict.FAILED in run_to_end(report()):
        raise typer.Exit(ExitCode.FAILURE)


async def _findings(settings: "Settings") -> AsyncIterator["Finding"]:
    from adapters.toolchain import HELM, MONGOD
    from app.cli.installation.database import has_database, key_ring_path, never_served
    from app.server.runtime import open_store
    from services.installation import doctor as diagnosis
    from services.installation.doctor import Finding, Verdict

    yield await diagnosis.examine_program(HELM, settings.helm_path, settings.cache_dir)
    if not settings.mongo_url:
        yield await diagnosis.examine_program(MONGOD, settings.mongod_path, settings.cache_dir)
    if not has_database(settings):
        yield Finding(Verdict.WARNING, "database", str(never_served(settings)))
        return
    try:
        async with open_store(settings, share=True) as store:
            async for finding in diagnosis.examine_database(store, key_ring_path(settings)):
                yield finding
    except (StartupError, Unavailable) as error:
        yield Finding(Verdict.FAILED, "database", str(error))
        for finding in diagnosis.examine_key_file(key_ring_path(settings)):
            yield finding

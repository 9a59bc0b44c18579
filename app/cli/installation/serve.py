"""`fleetgraph serve`."""

from typing import Annotated

import typer

from app.cli.connection import DataDirOption
from app.server import gc_tuning


def serve(
    host: Annotated[
        str, typer.Option(envvar="FLEETGRAPH_HOST", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar="FLEETGRAPH_PORT", help="The port; 0 picks a free one.")
    ] = 8000,
    data_dir: DataDirOption = None,
    workers: Annotated[
        int, typer.Option(envvar="FLEETGRAPH_WORKERS", help="How many processes share the work.")
    ] = 1,
    role: Annotated[
        str,
        typer.Option(
            envvar="FLEETGRAPH_ROLE",
            metavar="api|worker|all",
            help="Only answer requests, only run reconcilers, or do both.",
        ),
    ] = "all",
    demo: Annotated[
        bool, typer.Option("--demo", help="Also make a real cluster on this machine to explore.")
    ] = False,
) -> None:
    """Run the server, with a MongoDB of its own unless FLEETGRAPH_MONGO_URL names one."""
    gc_tuning.pause()

    from app.server.logs import configure_logs
    from app.settings.settings import Settings

    settings = Settings.load(host=host, port=port, data_dir=data_dir, workers=workers, role=role)
    configure_logs(settings.log_level, settings.log_format)

    from app.server import event_loop, launch

    event_loop.run(launch.serve(settings, demo=demo))

"""`fleetgraph vpn`."""

import typer

app = typer.Typer(help="Join a VPN.", no_args_is_help=True)

"""`fleetgraph vpn`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.connection import AccountOption, DataDirOption, UrlOption, connect

app = typer.Typer(help="Join a VPN.", no_args_is_help=True)


@app.command()
def join(
    name: Annotated[str, typer.Argument(help="The device's name in the VPN.")],
    vpn: Annotated[str, typer.Option(help="The VPN to join.")] = "default",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="The file or directory to write to, or - for standard output.",
            show_default="./INTERFACE.conf",
        ),
    ] = None,
    qr: Annotated[
        bool, typer.Option("--qr", help="Show a QR code for a phone instead of writing a file.")
    ] = False,
    dns: Annotated[
        bool, typer.Option("--dns", help="Resolve names through the gateway while connected.")
    ] = False,
    server_key: Annotated[
        bool,
        typer.Option(
            "--server-key", help="Have the server make and keep a new key, to fetch it again later."
        ),
    ] = False,
    rotate: Annotated[
        bool, typer.Option("--rotate", help="Give an existing device a new key.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace a file that differs.")] = False,
    expires_in_seconds: Annotated[
        int | None, typer.Option(min=0, max=2**31 - 1, help="The device's lifetime; 0 is no end.")
    ] = None,
    url: UrlOption = None,
    account: AccountOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Add a device to a VPN and write its wg-quick file.

    The private key is made here and is never sent. Running it again keeps the address and the key.
    """
    # Imported here to keep --help fast.
    from app.cli.vpns import join as vpn_join
    from app.cli.vpns.join import Enrolment

    options = vpn_join.JoinOptions(output, qr, dns, server_key, rotate, force, expires_in_seconds)
    vpn_join.join(Enrolment(connect(url, account, data_dir), vpn, name), options)

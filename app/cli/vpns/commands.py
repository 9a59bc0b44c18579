"""`fleetgraph vpn` and `fleetgraph gateway`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.connection import AccountOption, Connect, DataDirOption, UrlOption, calls_api

app = typer.Typer(help="Join a VPN.", no_args_is_help=True)


@app.command()
@calls_api
def join(
    connect: Connect,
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
) -> None:
    """Add a device to a VPN and write its wg-quick file.

    The private key is made here and is never sent. Running it again keeps the address and the key.
    """
    # Imported here to keep --help fast.
    from app.cli.vpns import join as vpn_join
    from app.cli.vpns.join import Enrolment

    options = vpn_join.JoinOptions(output, qr, dns, server_key, rotate, force, expires_in_seconds)
    vpn_join.join(Enrolment(connect(), vpn, name), options)


def gateway(
    endpoint: Annotated[
        str | None,
        typer.Option(
            metavar="HOST[:PORT]",
            help="Where devices reach this hub. The port is UDP, 51820 by default.",
        ),
    ] = None,
    vpn: Annotated[
        str | None, typer.Option(metavar="NAME", help="The hub's VPN.", show_default="default")
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Connect this cluster instead. Run it on a node."),
    ] = None,
    listen_port: Annotated[
        int | None,
        typer.Option(
            min=1, max=65535, help="The hub's port behind NAT.", show_default="the endpoint's"
        ),
    ] = None,
    interface: Annotated[
        str | None, typer.Option(help="The hub's interface.", show_default="the VPN's wgInterface")
    ] = None,
    dns: Annotated[bool, typer.Option(help="Answer DNS on the hub's VPN address.")] = True,
    credential_file: Annotated[
        Path | None,
        typer.Option(
            envvar="FLEETGRAPH_GATEWAY_CREDENTIAL_FILE", help="A file that holds the credential."
        ),
    ] = None,
    new_credential: Annotated[
        bool,
        typer.Option(
            "--new-credential", help="Rotate the credential, which stops whatever else uses it."
        ),
    ] = False,
    url: UrlOption = None,
    account: AccountOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Run a VPN's hub, or connect a cluster to it. Needs Linux and root.

    Its credential is FLEETGRAPH_GATEWAY_CREDENTIAL or a file. Without either,
    it issues and saves one, signed in as the other commands are.
    """
    # Imported here to keep --help fast.
    from app.cli.vpns import gateway_process
    from app.cli.vpns.gateway_credential import CredentialSource

    options = gateway_process.checked_options(cluster, vpn, endpoint, listen_port, interface, dns)
    source = CredentialSource(url, account, data_dir, credential_file, vpn, cluster)
    gateway_process.run(source, options, rotate=new_credential)

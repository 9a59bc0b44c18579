"""`fleetgraph gateway`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.connection import AccountOption, DataDirOption, UrlOption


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

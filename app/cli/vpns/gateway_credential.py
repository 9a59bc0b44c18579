"""Where `fleetgraph gateway` gets its credential, and which server it sends it to."""

import hashlib
import os
import ssl
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import typer

from adapters.system.private_files import private_directory, write_private
from app.cli.client.servers import Server
from app.server.data_directory import DataDirectory
from entities.errors import AlreadyExists, StartupError
from entities.vpns.gateway import CREDENTIAL_PREFIX, gateway_id_in
from entities.vpns.vpn import DEFAULT_VPN

VARIABLE = "FLEETGRAPH_GATEWAY_CREDENTIAL"
_ISSUE = """mutation ($gvpn: String, $cluster: String, $rotate: Boolean) {
  issued: infra_issueVPNGatewayCredential(gvpn: $gvpn, clusterName: $cluster, rotate: $rotate) {
    secret
  }
}"""


@dataclass(frozen=True)
class CredentialSource:
    url: str | None
    account: str | None
    data_dir: Path | None
    file: Path | None
    vpn: str | None
    cluster: str | None

    def directory(self) -> Path:
        """The state directory of this machine's gateways."""
        data = DataDirectory.at(self.data_dir)
        data.create()
        return private_directory(data.path / "gateways")

    def server_url(self) -> str:
        server = self._server()
        if not server.is_known:
            raise StartupError(
                "No server has run on this machine. Name one with --url or FLEETGRAPH_URL, "
                "run `fleetgraph login`, or give a local one's --data-dir."
            )
        return server.url

    def trusted(self) -> ssl.SSLContext | None:
        return self._server().trusted()

    def credential(self, *, rotate: bool) -> str:
        given = self._given()
        if given and rotate:
            raise StartupError("A credential was given, so --new-credential has none to replace.")
        if given:
            return given
        saved = None if rotate else _text(self._saved())
        return saved if saved and gateway_id_in(saved) else self._issue(rotate)

    def forget(self, refused: str) -> bool:
        """False if it was not the saved one."""
        if _text(self._saved()) != refused:
            return False
        self._saved().unlink()
        return True

    def _given(self) -> str | None:
        if self.file:
            # Not its path: that may be the credential itself, given by mistake.
            origin, text = "The credential file", _text(self.file)
            if text is None:
                raise StartupError("Cannot read the credential file. Check its path and its mode.")
        else:
            origin, text = VARIABLE, os.environ.get(VARIABLE, "").strip()
            if not text:
                return None
        if not gateway_id_in(text):
            raise StartupError(
                f"{origin} does not hold a gateway's credential, which starts with "
                f"{CREDENTIAL_PREFIX}. `infra_issueVPNGatewayCredential` makes one."
            )
        return text

    def _issue(self, rotate: bool) -> str:
        try:
            api = self._server().connect(self.account)
        except StartupError as error:
            raise StartupError(
                f"This gateway has no credential. Set {VARIABLE}, or let it issue its own.\n{error}"
            ) from None
        try:
            answer = api.call(_ISSUE, gvpn=self.vpn, cluster=self.cluster, rotate=rotate)
        except AlreadyExists:
            raise StartupError(
                f"This gateway has a credential already, but not on this machine. Set {VARIABLE} "
                "to it, or pass --new-credential, which stops the gateway that uses it."
            ) from None
        secret = str(answer["issued"]["secret"])
        write_private(self._saved(), f"{secret}\n".encode())
        typer.echo(f"Issued this gateway's credential, and saved it in {self._saved()}.", err=True)
        return secret

    def _saved(self) -> Path:
        part = f"cluster-{self.cluster}" if self.cluster else f"hub-{self.vpn or DEFAULT_VPN}"
        # A credential goes only to the server that issued it. The local one may change its port.
        server = self._server()
        place = "local" if server.is_local else self.server_url()
        issuer = hashlib.sha256(repr((place, server.account(self.account))).encode()).hexdigest()
        return self.directory() / f"{part}-{issuer[:12]}.credential"

    def _server(self) -> Server:
        """Under sudo, the local server and the logins are most likely the user's own."""
        own, user = Server(None, self.data_dir), os.environ.get("SUDO_USER")
        if user and not self.data_dir and not own.is_known:
            with suppress(RuntimeError):
                return Server(self.url, Path(f"~{user}/.local/share/fleetgraph"))
        return Server(self.url, self.data_dir)


def _text(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError:
        return None

"""A device's wg-quick file on the user's own machine."""

import os
from pathlib import Path

from adapters.system.private_files import write_private
from entities.errors import StartupError
from entities.vpns.wireguard import public_key_of

_DEVICE_SETTINGS = {
    "[Interface]",
    "PrivateKey",
    "Address",
    "DNS",
    "[Peer]",
    "PublicKey",
    "AllowedIPs",
    "Endpoint",
    "PersistentKeepalive",
}


class ConfigFile:
    """Opening checks that it is writable, so that a key is never registered and then lost."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise StartupError(f"{path} is not a plain file. Name another with --output.")
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK | os.X_OK)):
            raise StartupError(
                f"Cannot write to the directory {path.parent}. Name another with --output."
            )
        self.text = path.read_text("utf-8-sig", "replace") if path.exists() else None

    def private_key_for(self, public_key: str) -> str | None:
        """The file's private key, if it belongs to this public one."""
        key = dict(_settings(self.text or "")).get("PrivateKey", "")
        try:
            return key if public_key_of(key) == public_key else None
        except ValueError:
            return None

    def differences(self, config: str) -> list[str]:
        """The names of the settings that writing `config` would change."""
        return sorted({name for name, _ in _settings(self.text or "") ^ _settings(config)})

    def write(self, config: str) -> None:
        try:
            write_private(self.path, config.encode())
        except OSError as error:
            raise StartupError(
                f"Cannot write {self.path}: {error.strerror}. Run this again with --rotate once "
                "that is put right."
            ) from None


def refuse_hooks(config: str) -> None:
    """wg-quick runs hooks as root, and the server must not run commands on this machine."""
    if {name for name, _ in _settings(config)} - _DEVICE_SETTINGS:
        raise StartupError(
            "The server's configuration has settings that no device needs, so it was not used. "
            "Check --url, and that this command is as new as the server."
        )


def _settings(text: str) -> set[tuple[str, str]]:
    lines = (line.partition("#")[0].partition("=") for line in text.splitlines())
    return {(name.strip(), value.strip()) for name, _, value in lines if name.strip()}

"""Seals secrets with AES-GCM under keys that are kept outside the database."""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from adapters.keys.file import KeyFile
from entities.base import Model
from entities.errors import StartupError
from entities.records.record import NONCE_BYTES, Record, Sealed
from entities.records.seals import record_binding

M = TypeVar("M", bound=Model)

_PROOF_BINDING = "installation"


class BrokenSeal(Exception):
    """The key is missing, or the secret was altered or moved to another record."""


class KeyRing:
    """One process's copy of the key file. It learns new keys, and never forgets one."""

    def __init__(self, path: Path, file: KeyFile) -> None:
        self.path, self.active = path, file.active
        self.holder = secrets.token_hex(8)
        """Identifies this server's copy of the ring."""
        self._ciphers = {key_id: AESGCM(key) for key_id, key in file.keys.items()}

    @classmethod
    def create(cls, path: Path) -> Self:
        KeyFile.generate().write_new(path)
        return cls.load(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(path, KeyFile.read(path))

    def reload(self) -> None:
        """A file that is missing or damaged now changes nothing."""
        with suppress(StartupError):
            found = KeyFile.read(self.path).keys
            self._ciphers = {key_id: AESGCM(key) for key_id, key in found.items()} | self._ciphers

    @property
    def key_ids(self) -> list[str]:
        return list(self._ciphers)

    def proof(self, key_id: str) -> Sealed:
        """A sealed value that shows whether another ring has this key, without revealing it."""
        return self._seal(key_id, b"", _PROOF_BINDING)

    def holds(self, proof: Sealed) -> bool:
        try:
            self.open_bytes(proof, _PROOF_BINDING)
        except BrokenSeal:
            return False
        return True

    def is_among(self, key_id: str, proofs: Iterable[Sealed]) -> bool:
        return any(each.key_id == key_id and self.holds(each) for each in proofs)

    def adopt(self, proof: Sealed) -> bool:
        """Seal with the proof's key from now on, if the ring holds it."""
        if is_held := self.holds(proof):
            self.active = proof.key_id
        return is_held

    def seal(self, owner: Record, secret: Model) -> Sealed:
        binding = record_binding(owner.account_name, owner.id)
        return self.seal_bytes(secret.model_dump_json().encode(), binding)

    def open(self, owner: Record, model: type[M]) -> M | None:
        if owner.sealed is None:
            return None
        binding = record_binding(owner.account_name, owner.id)
        return model.model_validate_json(self.open_bytes(owner.sealed, binding))

    def seal_bytes(self, plain: bytes, binding: str) -> Sealed:
        """Every stored result must be listed in `SEALED_PLACES`, or key rotation misses it."""
        return self._seal(self.active, plain, binding)

    def open_bytes(self, sealed: Sealed, binding: str) -> bytes:
        if sealed.key_id not in self._ciphers:
            self.reload()
        nonce, data = sealed.data[:NONCE_BYTES], sealed.data[NONCE_BYTES:]
        try:
            return self._ciphers[sealed.key_id].decrypt(nonce, data, binding.encode())
        except (KeyError, ValueError, InvalidTag):
            raise BrokenSeal(f"key {sealed.key_id} does not open the secret of {binding}") from None

    def reseal(self, sealed: Sealed, binding: str) -> Sealed:
        again = self.seal_bytes(self.open_bytes(sealed, binding), binding)
        again.origin = sealed.identity
        return again

    def _seal(self, key_id: str, plain: bytes, binding: str) -> Sealed:
        nonce = secrets.token_bytes(NONCE_BYTES)
        data = nonce + self._ciphers[key_id].encrypt(nonce, plain, binding.encode())
        return Sealed(key_id=key_id, data=data)

"""Settings for what the mirror stores."""

from typing import Annotated

from pydantic import BaseModel, field_validator
from pydantic_settings import NoDecode

from entities.kubernetes.masking import Masking


class MirrorSettings(BaseModel):
    mirror_keep_keys: Annotated[tuple[str, ...], NoDecode] = ()

    @field_validator("mirror_keep_keys", mode="before")
    @classmethod
    def _keys_from_list(cls, keys: object) -> object:
        return keys.replace(",", " ").split() if isinstance(keys, str) else keys

    @field_validator("mirror_keep_keys")
    @classmethod
    def _keys_or_prefixes(cls, keys: tuple[str, ...]) -> tuple[str, ...]:
        if any(key == "*" or not set('*"[').isdisjoint(key.removesuffix("*")) for key in keys):
            raise ValueError(
                "takes keys with commas between them, each whole or as a prefix that ends in *, "
                "as in k8s.v1.cni.cncf.io/network-status,example.com/*"
            )
        return keys

    def masking(self) -> Masking:
        return Masking(self.mirror_keep_keys)

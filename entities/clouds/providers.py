"""The list of clouds, and the enum and the fields that follow from it."""

import re
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import Any, TypeVar
from urllib.parse import urlsplit

from pydantic import Field, create_model

from entities.base import Model
from entities.clouds.aws.provider import AWS
from entities.clouds.blocks import Provider
from entities.clouds.gcp import GCP
from entities.errors import BadInput, Unsupported

M = TypeVar("M", bound=Model)

PROVIDERS = {each.name: each for each in (AWS, GCP)}


class CloudProvider(StrEnum):
    """A cloud. `azure` and `digitalocean` are refused with `UNSUPPORTED`. `byok` marks an attached
    cluster, and is never an input. `hosted` is a control plane that needs no cloud account."""

    _ignore_ = "cloud"
    for cloud in sorted({*PROVIDERS, "azure", "digitalocean"}):
        vars()[cloud.upper()] = cloud
    HOSTED = "hosted"
    BYOK = "byok"


SUPPORTED_PROVIDERS = tuple(map(CloudProvider, PROVIDERS))
_CHOICE = " or ".join(PROVIDERS)


def provider_named(name: str) -> Provider:
    if name not in PROVIDERS:
        raise Unsupported(f"{name} is not supported. Use {_CHOICE}.")
    return PROVIDERS[name]


def require_supported(provider: CloudProvider, path: str) -> None:
    if provider is CloudProvider.BYOK:
        raise BadInput.at(
            path, f"must be {_CHOICE}; infra_createBYOKCluster attaches a cluster that exists"
        )
    if provider is CloudProvider.HOSTED:
        raise BadInput.at(path, f"must be {_CHOICE}; hosted clusters use no cloud account")
    provider_named(provider)


def with_blocks(
    block: Callable[[Provider], type[Model]], description: str, *, after: str
) -> Callable[[type[M]], type[M]]:
    """Give a model an optional field for each cloud. `{}` in `description` is the cloud's title."""

    def extended(model: type[M]) -> type[M]:
        fields: dict[str, Any] = {
            name: (block(each) | None, Field(None, description=description.format(each.title)))
            for name, each in PROVIDERS.items()
        }
        names = list(model.model_fields)
        names[names.index(after) + 1 : names.index(after) + 1] = fields
        # The last base class decides the order of the fields, which the schema shows.
        order = type("Order", (), {"__annotations__": dict.fromkeys(names, Any)})
        same: dict[str, Any] = {"__doc__": model.__doc__, "__module__": model.__module__}
        return create_model(model.__name__, __base__=(model, order), **same, **fields)

    return extended


def blocks_of(model: Model) -> dict[str, Any]:
    """The blocks that are set, by cloud."""
    return {name: each for name in PROVIDERS if (each := getattr(model, name))}


def block_paths(paths: Callable[[Provider], tuple[str, ...]]) -> Iterator[str]:
    """Paths inside each cloud's block, as seen from the model that holds the blocks."""
    return (f"{name}.{path}" for name, each in PROVIDERS.items() for path in paths(each))


def registry_owner(repo_url: str) -> str | None:
    """The cloud whose own registry this is."""
    url = urlsplit(repo_url)
    host = url.netloc.lower() if url.scheme == "oci" else ""
    return next((n for n, p in PROVIDERS.items() if re.fullmatch(p.registry_hosts, host)), None)

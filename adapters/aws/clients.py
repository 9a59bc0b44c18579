"""boto3 clients that know only what they are given.

A default session reads profiles, config files and dozens of variables, and ends at the metadata
service. This one has no source of credentials at all. Of the environment it heeds only what the
network needs: the proxy variables and `AWS_CA_BUNDLE`.
"""

import os
import threading
from functools import cache
from typing import Any

import boto3
import botocore.session
from botocore.config import Config
from botocore.configprovider import BOTOCORE_DEFAUT_SESSION_VARIABLES, ConfigValueStore
from botocore.credentials import CredentialResolver
from botocore.loaders import Loader
from botocore.tokens import TokenProviderChain

from entities.clouds.aws.secret import AwsKeys

# Clients are thread-safe; the session that makes them is not.
_SESSION_LOCK = threading.Lock()


def new_client(
    service: str,
    keys: AwsKeys,
    session_token: str | None,
    region: str,
    endpoint_url: str | None,
    config: Config,
) -> Any:
    with _SESSION_LOCK:
        return _session().client(
            service,
            region_name=region,
            endpoint_url=endpoint_url,
            aws_access_key_id=keys.access_key,
            aws_secret_access_key=keys.secret_key,
            aws_session_token=session_token,
            verify=os.environ.get("AWS_CA_BUNDLE") or None,
            config=config,
        )


class _SessionWithoutFiles(botocore.session.Session):
    @property
    def full_config(self) -> dict[str, Any]:
        return {"profiles": {}}


@cache
def _session() -> Any:
    defaults = ConfigValueStore()
    for name, (_, _, default, _) in BOTOCORE_DEFAUT_SESSION_VARIABLES.items():
        defaults.set_config_variable(name, default)
    defaults.set_config_variable("ignore_configured_endpoint_urls", True)
    core = _SessionWithoutFiles()
    core.register_component("config_store", defaults)
    core.register_component("credential_provider", CredentialResolver([]))
    core.register_component("token_provider", TokenProviderChain([]))
    core.register_component(
        "data_loader", Loader([Loader.BUILTIN_DATA_PATH], include_default_search_paths=False)
    )
    return boto3.Session(botocore_session=core)

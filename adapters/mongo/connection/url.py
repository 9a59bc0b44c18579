"""Checks a MongoDB URL before the driver acts on it.

The driver splits a URL at its first `/` or `?`. With either in a password, it takes a part of the
password for a host, looks that up and quotes it. It also ignores an option that it cannot read, so
that `tls=ture` connects without TLS. No message here quotes anything from the URL.
"""

import errno
import os
import re
import ssl
from difflib import get_close_matches
from typing import Any

from pymongo.common import URI_OPTIONS_VALIDATOR_MAP
from pymongo.errors import ConfigurationError
from pymongo.uri_parser_shared import parse_userinfo, split_hosts, split_options

from entities.errors import StartupError

_URL = re.compile(
    r"mongodb(?:\+srv)?://(?:(?P<user>[^/?]*)@)?(?P<hosts>[^/?@]+)"
    r"(?:/[^?@]*)?(?:\?(?P<options>.*))?",
    re.DOTALL,
)
_CA_FILE, _CRL_FILE, _KEY_FILE = "tlsCAFile", "tlsCRLFile", "tlsCertificateKeyFile"
_KEY_PASSWORD = "tlsCertificateKeyFilePassword"
_MAY_HOLD_AT_SIGN = {
    each.lower()
    for each in (
        *(_CA_FILE, _CRL_FILE, _KEY_FILE, _KEY_PASSWORD),
        *("appName", "authMechanismProperties"),
    )
}
_FORM = (
    "Write it as mongodb://USER:PASSWORD@HOST:27017/DATABASE?replicaSet=NAME, with the password "
    "URL-encoded: %40 for @, %2F for /, %3F for ?, %3A for :, %25 for % and %2B for +."
)


def unusable_url(advice: str) -> StartupError:
    return StartupError(f"FLEETGRAPH_MONGO_URL is not a usable MongoDB URL. {advice}")


def check_url(url: str) -> None:
    if not (parts := _URL.fullmatch(url)):
        raise unusable_url(_FORM)
    pairs = re.split("[&;]", parts["options"]) if parts["options"] else []
    # Any other `@` is the one that was meant to end the password.
    if any("@" in each and _name(each).lower() not in _MAY_HOLD_AT_SIGN for each in pairs):
        raise unusable_url(_FORM)
    try:
        if parts["user"] is not None:
            parse_userinfo(parts["user"])
        split_hosts(parts["hosts"])
    except (ConfigurationError, ValueError):
        raise unusable_url(_FORM) from None
    options: dict[str, Any] = {}
    for place, pair in enumerate(pairs, 1):
        options |= {name.lower(): value for name, value in _option(place, pair).items()}
    _check_tls_files(options)


def _name(pair: str) -> str:
    return pair.partition("=")[0]


def _option(place: int, pair: str) -> dict[str, Any]:
    name = _name(pair)
    if name.lower() not in URI_OPTIONS_VALIDATOR_MAP:
        # What looks like a name may be the rest of a password with `&` in it.
        near = get_close_matches(name.lower(), URI_OPTIONS_VALIDATOR_MAP, n=1)
        advice = f"Did you mean {near[0]}?" if near else "Correct it or remove it."
        raise unusable_url(f"The driver does not know its option number {place}. {advice}")
    try:
        return dict(split_options(pair))
    except OSError as error:
        cause = os.strerror(error.errno or errno.EIO)
        raise unusable_url(
            f"The file that its option {name} names cannot be read: {cause}. Check the path, and "
            "that this user may read it."
        ) from None
    except (ConfigurationError, TypeError, ValueError):
        raise unusable_url(
            f"Its option {name} has a value that the driver does not accept. See MongoDB's "
            "reference of connection string options."
        ) from None


def _check_tls_files(options: dict[str, Any]) -> None:
    for name, content in (
        (_CA_FILE, "certificates"),
        (_CRL_FILE, "a revocation list"),
        (_KEY_FILE, f"a certificate and its key, which {_KEY_PASSWORD} opens if it is encrypted"),
    ):
        if not (path := options.get(name.lower())):
            continue
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if name == _KEY_FILE:
                # Without a password, OpenSSL would ask the terminal for one.
                context.load_cert_chain(path, password=options.get(_KEY_PASSWORD.lower(), ""))
            else:
                context.load_verify_locations(path)
        except OSError:
            raise unusable_url(f"Its option {name} must name a PEM file with {content}.") from None

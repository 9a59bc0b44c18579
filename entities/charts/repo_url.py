"""The secret parts of a repository's URL: its query, and any token in its path."""

import re
from urllib.parse import unquote, urlsplit

from entities.records.record import MASK

_MARKED = re.compile(r"(?<=/)\{([^/{}]+)\}(?=/|$)")
_BEFORE_A_TOKEN = re.compile(r"(?i)(access[-_]?|api[-_]?)?(token|key)s?|t|auth|priv|secret|sig")
_NAMED_TOKEN = re.compile(
    r"(?i)(^|[^a-z])(tok|token|key|secret|sig|pat)[=:]|^(tok|token|glpat|gldt|gh[pousr]|github_pat)[-_]"
)
_UUID = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WORD_OR_NUMBER = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
_SIGNATURE = re.compile(r"(?i)(^|&)[^=&]*(sig|token|key|auth|secret|credential|expires)[^=&]*=")


def masked_url(url: str) -> str:
    """What anybody may see. A URL without a secret stays as it is."""
    if not url.lower().startswith("http"):
        return url
    address, _, query = url.partition("?")
    scheme, _, host, *path = address.split("/")
    shown = [
        MASK if _is_token(segment, before) else segment
        for before, segment in zip([host, *path], path, strict=False)
    ]
    return "/".join([scheme, "", host, *shown]) + (f"?{MASK}" if query else "")


def requested_url(url: str) -> tuple[str, str]:
    """The address, without the braces that mark a token, and the query."""
    address, _, query = url.partition("?")
    return _MARKED.sub(r"\1", address), query


def is_signed_anew(before: str, after: str) -> bool:
    """Whether both URLs name the same repository and differ only in their secret."""
    one, other = urlsplit(before), urlsplit(after)
    return one[:3] == other[:3] and all(_SIGNATURE.search(each.query) for each in (one, other))


def _is_token(segment: str, before: str) -> bool:
    if _MARKED.fullmatch(f"/{segment}", 1):
        return True
    if before.lower() == "dl.cloudsmith.io":
        return segment not in ("", "public", "basic")
    text = unquote(segment)
    return bool(
        (len(text) >= 8 and _BEFORE_A_TOKEN.fullmatch(before))
        or _NAMED_TOKEN.search(text)
        or _UUID.search(text)
        or any(map(_looks_random, [*re.findall(r"[A-Za-z0-9]+", text), *_with_capitals(text)]))
    )


def _with_capitals(text: str) -> list[str]:
    """URL-safe base64 has `-` and `_` anywhere, while names with them are in lower case."""
    return [re.sub(r"[-_]", "", text)] if re.fullmatch(r"[\w-]*[A-Z][\w=-]*", text[:200]) else []


def _looks_random(text: str) -> bool:
    """Names are made of a few words and numbers. Random text changes class all the time."""
    pieces = len(_WORD_OR_NUMBER.findall(text))
    return len(text) >= 32 or (len(text) >= 12 and pieces >= 4 and len(text) / pieces <= 4)

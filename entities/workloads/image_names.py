"""Image names, completed as container runtimes complete them."""

import re
from dataclasses import dataclass
from functools import lru_cache

MAX_IMAGE_NAME = 512
_HUB, _HUB_ALIASES = "docker.io", ("index.docker.io", "registry-1.docker.io")
_DIGEST = r"sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}"
_HOST = re.compile(r"(?:[A-Za-z0-9][A-Za-z0-9.-]*+|\[[0-9A-Fa-f:]++\])(?::[0-9]++)?")
_PART = r"[a-z0-9]++(?:(?:\.|__?|-++)[a-z0-9]++)*+"
_REST = re.compile(rf"({_PART}(?:/{_PART})*+)(?::(\w[\w.-]{{0,127}}))?(?:@({_DIGEST}))?", re.ASCII)
_FINAL_DIGEST = re.compile(rf"(?:^|[@/])({_DIGEST})\Z")


@dataclass(frozen=True)
class ImageName:
    repository: str
    tag: str | None = None
    digest: str | None = None

    def __str__(self) -> str:
        tag, digest = self.tag and f":{self.tag}", self.digest and f"@{self.digest}"
        return f"{self.repository}{tag or ''}{digest or ''}"

    def as_pulled(self) -> "ImageName":
        return self if self.tag or self.digest else ImageName(self.repository, "latest")

    def terms(self) -> list[str]:
        """What finds it, from the widest term to the narrowest. A digest names the same content
        in every repository, so it stands alone."""
        tagged = self.tag and f"{self.repository}:{self.tag}"
        return [each for each in (self.repository, tagged, self.digest) if each]


def parse_image(text: str) -> ImageName | None:
    """None for a name that no runtime would pull."""
    return _parse(text) if len(text) <= MAX_IMAGE_NAME else None


@lru_cache(maxsize=4096)
def _parse(text: str) -> ImageName | None:
    host, slash, rest = text.partition("/")
    if not (slash and ("." in host or ":" in host or host == "localhost" or host != host.lower())):
        host, rest = _HUB, text
    if not (_HOST.fullmatch(host) and (parts := _REST.fullmatch(rest))):
        return None
    host = _HUB if host.lower() in _HUB_ALIASES else host.lower()
    path = f"library/{parts[1]}" if host == _HUB and "/" not in parts[1] else parts[1]
    return ImageName(f"{host}/{path}", parts[2], parts[3])


def digest_in(image_id: str) -> str | None:
    """Runtimes report `REPOSITORY@DIGEST` or a bare digest, some with a scheme in front."""
    found = _FINAL_DIGEST.search(image_id[-MAX_IMAGE_NAME:])
    return found[1] if found else None


def search_term(text: str) -> str:
    """The one of an image's `terms` that a caller's text asks for."""
    if digest := digest_in(text):
        return digest
    if re.search(r"(?:^|@)sha(?:256|384|512):", text):
        raise ValueError("must have the whole digest: sha256: and 64 lowercase hex digits")
    if name := parse_image(text):
        return name.terms()[-1]
    raise ValueError(
        "must be an image's name in lowercase, such as nginx, nginx:1.27 or ghcr.io/acme/api, "
        "or a digest"
    )

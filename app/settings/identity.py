"""Settings for signing in with OpenID Connect, and for browsers' sessions."""

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field, ValidationError

from entities.errors import BadInput, StartupError

if TYPE_CHECKING:
    from adapters.oidc import Issuers
    from entities.access.issuers import TrustedIssuers


class IdentitySettings(BaseModel):
    oidc_issuers: Path | None = None
    session_hours: int = Field(default=12, ge=1, le=24 * 365)

    def issuers(self) -> "Issuers":
        """No issuer is contacted until one of its tokens arrives."""
        from adapters.oidc import Issuers

        return Issuers(_read(self.oidc_issuers).issuers if self.oidc_issuers else ())


def _read(path: Path) -> "TrustedIssuers":
    from entities.access.issuers import TrustedIssuers
    from entities.yaml.text import read_yaml

    try:
        found = read_yaml(path.read_text(encoding="utf-8"), numbers_as_text=True)
        return TrustedIssuers.model_validate(found or {})
    except OSError as error:
        faults = [f"it cannot be read: {error.strerror}"]
    except UnicodeDecodeError:
        faults = ["it must be UTF-8 text"]
    except BadInput as error:
        faults = [str(error)]
    except ValidationError as error:
        faults = _faults(error)
    raise StartupError("\n  ".join([f"FLEETGRAPH_OIDC_ISSUERS names {path}, but:", *faults]))


def _faults(error: ValidationError) -> list[str]:
    from entities.validation import violations_of

    wording = {"extra_forbidden": "is not a known key", "model_type": "must be a map of keys"}
    own = {
        ".".join(map(str, each["loc"])): wording[each["type"]]
        for each in error.errors()
        if each["type"] in wording
    }
    return [
        f"{each.path or 'the file'}: {own.get(each.path, each.message)}"
        for each in violations_of(error)
    ]

"""Reads the table of Kubernetes versions: the built-in one, or an operator's."""

from pathlib import Path

from entities.errors import BadInput, StartupError
from entities.validation import validated
from entities.versions.table import VersionTable
from entities.yaml.text import read_yaml

BUILT_IN = Path(__file__).with_name("versions.yaml")


def read_versions(path: Path | None = None) -> VersionTable:
    try:
        text = (path or BUILT_IN).read_text(encoding="utf-8-sig")
        return validated(VersionTable, read_yaml(text) or {})
    except OSError as error:
        raise StartupError(
            f"Cannot read the version table {path}: {error.strerror}. Check FLEETGRAPH_VERSIONS."
        ) from None
    except UnicodeError:
        raise StartupError(f"The version table {path} is not UTF-8 text.") from None
    except BadInput as error:
        faults = "".join(f"\n  {v.path or 'the file'} {v.message}" for v in error.violations)
        raise StartupError(f"The version table {path} cannot be used:{faults}") from None

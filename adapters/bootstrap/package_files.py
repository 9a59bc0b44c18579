"""The scripts and manifests in `files`, and settings in the form that machines read."""

import json
import re
from importlib.resources import files

Files = dict[str, str]
"""Text by absolute path on the machine."""

HOME = "/etc/fleetgraph"


def packaged(name: str) -> str:
    return without_comments((files("adapters.bootstrap") / "files" / name).read_text())


def without_comments(text: str) -> str:
    """Also without blank lines. User data has no room for either."""
    return re.sub(r"(?m)^ *(#(?!!| shellcheck).*)?\n", "", text)


def as_json(value: object) -> str:
    """One line of ASCII, which is also YAML, and in which no text can be more than a value."""
    return json.dumps(value, separators=(",", ":")) + "\n"

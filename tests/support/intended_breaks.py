"""Every way in which this version is meant to differ from what a release promised.

Each maps a finding, spelled as the compatibility tests report it, to words from its entry under
"Upgrading" in CHANGELOG.md. A finding that does not occur fails those tests too. Empty the first
two when `make baseline` advances the release.
"""

SCHEMA: dict[str, str] = {}
NAMES: dict[str, str] = {}
"""Of commands, flags and variables."""
ANSWERS: dict[str, dict[str, str]] = {"0.1.0": {}}
"""By released database: "NAME OF THE REQUEST: /path/in/the/answer"."""

"""The names of resources, as kubectl writes them in full: `certificates.cert-manager.io`.

Only that form is ever looked up, so no short name, singular or category can stand for Secrets.
"""

import re

CORE_RESOURCES = frozenset(
    """
    configmaps endpoints events limitranges namespaces nodes persistentvolumeclaims
    persistentvolumes pods podtemplates replicationcontrollers resourcequotas serviceaccounts
    services
    """.split()  # noqa: SIM905
)
"""Those without a group that a rule can name. Nothing can be added to that group."""
VERSION = re.compile(r"v(\d{1,9})(?:(alpha|beta)(\d{1,9}))?")
_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_NAME = re.compile(rf"{_LABEL}(?:\.{_LABEL})*")
_LONGEST = 253
_FORM = "the plural and the group, as `kubectl api-resources -o name` prints them"


def resource_name(text: str) -> str:
    """Raises `ValueError` for what a rule cannot name."""
    name = text.lower()
    plural, _, group = name.partition(".")
    if plural.strip().rpartition("/")[2] in ("secret", "secrets"):
        raise ValueError("names Secrets, which no rule can mirror")
    if len(name) > _LONGEST or not _NAME.fullmatch(name):
        raise ValueError(f"must be {_FORM}, such as certificates.cert-manager.io")
    if VERSION.fullmatch(group.partition(".")[0]):
        raise ValueError("must not have a version: each cluster's preferred one is followed")
    if not group and name not in CORE_RESOURCES:
        raise ValueError(f"lacks its group, or is not a plural; write {_FORM}")
    return name

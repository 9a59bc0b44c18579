"""Detects sign-in rules that would let anybody in.

Anybody can get a token from a public issuer, with the audience, branch and workflow name of their
choice. So a rule there must pin a claim that only its owner can produce.
"""

import re
from collections.abc import Mapping, Sequence

_EXACT = r"[^*]+"
_OWNER_FIRST = r"[^*/]+/.*"
_NAMESPACE = r"[^*/]+(/.*)?"
# Only PROJECT.iam.gserviceaccount.com belongs to one project, unless Google keeps agents there.
_SHARED_DOMAIN = r"(?i:gmail|googlemail|([^.]+|gcp-sa-[^.]+\.iam)\.gserviceaccount)\.com"
_OWN_DOMAIN = rf"[^*]+|.*@(?!{_SHARED_DOMAIN}$)[^*@]+"
# A name cannot hold `@`, so what follows it is the owner's id and needs no pin of its own.
_GITHUB_SUBJECT = r"repo:[^*/@]+(@[^/]+)?/.*"

_PINS: dict[str, dict[str, str]] = {
    # Not `job_workflow_ref`: anybody may call a public repository's reusable workflow.
    "https://token.actions.githubusercontent.com": {
        "repository": _OWNER_FIRST,
        "repository_id": _EXACT,
        "repository_owner": _EXACT,
        "repository_owner_id": _EXACT,
        "enterprise_id": _EXACT,
        "workflow_ref": _OWNER_FIRST,
        "sub": _GITHUB_SUBJECT,
    },
    "https://gitlab.com": {
        "project_path": _OWNER_FIRST,
        "project_id": _EXACT,
        "namespace_path": _NAMESPACE,
        "namespace_id": _EXACT,
        "groups_direct": _NAMESPACE,
        "email": _OWN_DOMAIN,
        "sub": f"project_path:{_OWNER_FIRST}|{_EXACT}",
    },
    "https://accounts.google.com": {"hd": _EXACT, "email": _OWN_DOMAIN, "sub": _EXACT},
}
"""For each public issuer, its claims that name an owner and the form of a pattern that pins one."""

_SAY_NOTHING_OF_WHO = {
    *("iss", "aud", "azp", "typ", "amr", "acr", "email_verified", "xms_edov"),
    *("ref", "ref_path", "ref_type", "ref_protected", "environment", "environment_protected"),
    *("event_name", "pipeline_source", "workflow", "runner_environment", "repository_visibility"),
}


def why_too_open(
    issuer: str, claims: Mapping[str, Sequence[str]], *, on_purpose: bool
) -> str | None:
    if pins := _PINS.get(issuer.lower().rstrip("/")):
        if any(_all_fit(claims.get(name, ()), form) for name, form in pins.items()):
            return None
        return (
            f"would admit strangers, because anybody can get a token from {issuer}. Match one of "
            f"the claims {', '.join(pins)}, with no `*` in the part that names the owner"
        )
    telling = (patterns for name, patterns in claims.items() if name not in _SAY_NOTHING_OF_WHO)
    if on_purpose or any(_all_fit(patterns, r".*[^*/:@.].*") for patterns in telling):
        return None
    return (
        "would admit everybody who can get a token from this issuer. Match a claim that says who "
        "they are, such as `groups`, or add `everyone: true` if that is what you mean"
    )


def _all_fit(patterns: Sequence[str], form: str) -> bool:
    return bool(patterns) and all(re.fullmatch(form, each) for each in patterns)

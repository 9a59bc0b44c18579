"""Which claims belong to a workload.

A StatefulSet's claims are named `TEMPLATE-NAME-ORDINAL`. They outlive its pods and have no owner by
default, so only their names tell.
"""

import re

from entities.records.conditions import Contains, In

CLAIM_TERMS = "spec.claimTerms"
_ANY_ORDINAL = "#"
_ORDINAL = re.compile(r"(?<=-)[0-9]+\Z")


def claim_terms(workload: str, names: list[str], templates: list[str]) -> list[str]:
    return [*names, *(f"{each}-{workload}-{_ANY_ORDINAL}" for each in templates)]


def names_matching(terms: list[str]) -> Contains | In:
    patterns = [re.escape(each).replace(re.escape(_ANY_ORDINAL), "[0-9]+") for each in terms]
    return Contains(f"^(?:{'|'.join(patterns)})$") if terms else In(())


def terms_matching(claim: str) -> In:
    return In(sorted({claim, _ORDINAL.sub(_ANY_ORDINAL, claim)}))

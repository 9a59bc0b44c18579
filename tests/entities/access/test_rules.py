"""Access rules have one home, and use cases go through it."""

import re
from pathlib import Path

import pytest

import entities
from entities.access.accounts import Role
from entities.access.rules import Action, Caller
from entities.errors import Forbidden
from entities.records.record import SYSTEM

ROOT = Path(entities.__file__).parent.parent
COMPARES_ROLES = (
    r"(caller|scope)\.(role|is_operator)\b|\.includes\(|role_(in|on)\(.*\) (is|==|!=|in) "
    r"|(\bis( not)?|==|!=|\bin) [(\[{]?Role\."
)


def lines_matching(pattern):
    return [
        f"{path.relative_to(ROOT).as_posix()}: {line.strip()}"
        for package in ("adapters", "app", "entities", "resolvers", "schema", "services")
        for path in (ROOT / package).rglob("*.py")
        for line in path.read_text().splitlines()
        if re.search(pattern, line)
    ]


def test_roles_are_compared_only_in_the_rules_and_these_modules():
    giving_roles = "accounts", "issuers"
    reading_a_grants_role = "grant_inputs", "hosts", "impersonation", "reach"
    comparing_with_groups = "held_groups", "permissions", "streams"
    others = (*giving_roles, *reading_a_grants_role, *comparing_with_groups)

    comparing = {line.partition(":")[0] for line in lines_matching(COMPARES_ROLES)}
    assert comparing == {f"entities/access/{each}.py" for each in ("rules", *others)}


def test_a_read_for_a_caller_takes_its_scope_or_says_that_it_needs_the_whole_account():
    assert lines_matching(r"\b(records|tally|Topic)\([\w., ]*caller\.account\b") == []


def test_every_action_is_distinct_and_in_use():
    assert len(Action.__members__) == len(Action)
    used = set(re.findall(r"\bAction\.(\w+)", " ".join(lines_matching(r"\bAction\."))))
    assert set(Action.__members__) - used == set()


@pytest.mark.parametrize(
    ("role", "action", "refusal"),
    [
        (Role.VIEWER, Action.CHANGE_RELEASE, "needs the role member in account 'team'"),
        (Role.MEMBER, Action.MANAGE_TOKENS, "needs the role admin .* is a member"),
        (Role.ADMIN, Action.MANAGE_ACCOUNTS, "Only an operator"),
    ],
)
def test_a_refusal_says_what_is_needed(role, action, refusal):
    with pytest.raises(Forbidden, match=refusal):
        Caller(SYSTEM, "team", role).require(action)
    Caller(SYSTEM, "team", Role.ADMIN, is_operator=True).require(action)

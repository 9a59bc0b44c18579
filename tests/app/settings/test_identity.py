import json
import re
from pathlib import Path

import pytest

from app.settings.identity import IdentitySettings
from entities.errors import StartupError

GITHUB, GITLAB = "https://token.actions.githubusercontent.com", "https://gitlab.com"
GOOGLE, PRIVATE = "https://accounts.google.com", "https://sso.example.com"
GRANT = {"accounts": "shop", "role": "member"}


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "issuers.yaml"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return IdentitySettings(oidc_issuers=path).issuers().by_url

    return load


def file_of(url, *rules, **settings):
    return {"issuers": [{"url": url, "audiences": "fleet", "rules": list(rules), **settings}]}


@pytest.mark.parametrize(
    ("url", "rule"),
    [
        (GITHUB, {"everyone": True}),
        (GITHUB, {"claims": {"ref": "refs/heads/main", "actor": "x"}}),
        (GITHUB, {"claims": {"repository": "*/shop"}}),
        (GITHUB, {"claims": {"repository": "acme*"}}),
        (GITHUB, {"claims": {"repository": ["acme/shop", "*"]}}),
        (GITHUB, {"claims": {"sub": "repo:*:ref:refs/heads/main"}}),
        (GITHUB, {"claims": {"job_workflow_ref": "acme/shared/*"}}),
        (GITLAB, {"claims": {"namespace_path": "acme*"}}),
        (GOOGLE, {"claims": {"email": "*@gmail.com"}}),
        (GOOGLE, {"claims": {"email": "*example.com"}}),
        (GOOGLE, {"claims": {"email": "*@developer.gserviceaccount.com"}}),
        (GOOGLE, {"claims": {"email": "*@gcp-sa-pubsub.iam.gserviceaccount.com"}}),
        (PRIVATE, {}),
        (PRIVATE, {"claims": {"groups": "*", "email": "*@*"}}),
        (PRIVATE, {"claims": {"ref": "main", "email_verified": True}}),
    ],
)
def test_a_rule_that_would_admit_strangers_stops_the_start(load, url, rule):
    with pytest.raises(StartupError, match=r"issuers\.0\.rules\.0: would admit"):
        load(file_of(url, rule | GRANT))


@pytest.mark.parametrize(
    ("url", "rule"),
    [
        (GITHUB, {"claims": {"repository": "acme/*"}}),
        (GITHUB, {"claims": {"repository_owner_id": 65, "ref": "*"}}),
        (GITHUB, {"claims": {"sub": "repo:acme/shop:*"}}),
        (GITHUB, {"claims": {"sub": "repo:acme@65/shop@74:*"}}),
        (GITHUB, {"claims": {"sub": "repo:acme@*/shop@*:ref:refs/heads/main"}}),
        (GITLAB, {"claims": {"project_path": ["acme/web/*", "acme/shop"]}}),
        (GOOGLE, {"claims": {"email": ["*@example.com", "one@gmail.com"]}}),
        (PRIVATE, {"everyone": True}),
    ],
)
def test_a_rule_that_names_an_owner_or_is_open_on_purpose_is_taken(load, url, rule):
    assert list(load(file_of(url, rule | GRANT))) == [url]


OPEN = {"everyone": True} | GRANT


def with_login(url):
    return file_of(url, OPEN, login={"clientId": "fleet"})["issuers"][0]


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("", "issuers: is required"),
        ("- a", "the file: must be a map"),
        ("issuers: [", "line 1"),
        (file_of("http://sso.example.com", OPEN), "issuers.0.url: must be"),
        (file_of(PRIVATE, OPEN, audiences=[]), "issuers.0.audiences: needs at least 1"),
        (file_of(PRIVATE, OPEN | {"claim": {}}), "rules.0.claim: is not a known key"),
        (file_of(PRIVATE, OPEN | {"role": "owner"}), "rules.0.role: must be one of"),
        (file_of(PRIVATE, {"everyone": True, "role": "admin"}), "needs either"),
        (file_of(PRIVATE, OPEN | {"operator": True}), "needs either"),
        (file_of(PRIVATE, OPEN, caFile="/no/such/file"), "caFile"),
        ({"issuers": file_of(PRIVATE, OPEN)["issuers"] * 2}, "issuers.1.url: is listed twice"),
        (file_of(PRIVATE, OPEN, login={"clientId": "other"}), "login.clientId: must also be"),
        ({"issuers": [with_login(PRIVATE), with_login(f"{PRIVATE}/b")]}, "1.login.id: must differ"),
    ],
)
def test_a_mistake_is_named(load, content, fault):
    with pytest.raises(StartupError, match=re.escape(fault)):
        load(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(StartupError, match=r"(?s)FLEETGRAPH_OIDC_ISSUERS.*No such file"):
        IdentitySettings(oidc_issuers=tmp_path / "none").issuers()


@pytest.mark.parametrize(
    ("wanted", "claims", "admitted"),
    [
        ({"repository": "acme/*", "ref": "v*"}, {"repository": "acme/a/b", "ref": "v1"}, True),
        ({"repository": "acme/*", "ref": "v*"}, {"repository": "acme/a", "ref": "main"}, False),
        ({"repository": "acme/shop"}, {"repository": "acme/shop-2"}, False),
        ({"groups": ["ops", "dev"]}, {"groups": ["sales", "dev"]}, True),
        ({"groups": "ops"}, {"groups": [{"ops": 1}, None]}, False),
        ({"groups": "ops"}, {}, False),
        ({"actor": "bot[1]?"}, {"actor": "bot[1]?"}, True),
        ({"actor": "bot[1]?"}, {"actor": "bot1x"}, False),
        ({"id": 28, "ref_protected": True}, {"id": 28, "ref_protected": "true"}, True),
        ({"realm_access.roles": "ops"}, {"realm_access": {"roles": ["ops"]}}, True),
        ({"https://example.com/team": "ops"}, {"https://example.com/team": "ops"}, True),
        ({"email": "*@example.com"}, {"email": "a@example.com", "email_verified": True}, True),
        ({"email": "*@example.com"}, {"email": "a@example.com", "email_verified": "false"}, False),
    ],
)
def test_every_claim_of_a_rule_must_match_one_of_its_patterns(load, wanted, claims, admitted):
    issuer = load(file_of(PRIVATE, {"claims": wanted} | GRANT))[PRIVATE].trusted
    assert bool(issuer.identity({"sub": "s"} | claims).grants) is admitted


def test_the_manuals_file_is_valid(load):
    manual = (Path(__file__).parents[3] / "docs/operating/sign-in.md").read_text()
    (example,) = re.findall(r"```yaml\n(issuers:.*?)```", manual, re.DOTALL)
    assert {GITHUB, GITLAB} < load(example).keys()

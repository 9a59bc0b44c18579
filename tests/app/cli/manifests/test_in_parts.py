"""More manifests than one call takes. The limits are lowered, except in the first test."""

import json

import pytest

from app.cli.manifests.calls import Calls
from app.cli.manifests.parts import Parts
from entities.errors import LimitExceeded, Unavailable
from entities.manifests.files import read_manifests
from entities.manifests.plan import plan_for
from tests.support.api import manifests as m
from tests.support.seeding import dump

pytestmark = pytest.mark.slow

GRANT = {"subjects": ["ops"], "role": "viewer", "clusterNames": ["c0", "c2"]}
FLEET = [
    m.manifest("Grant", "ops", spec=GRANT),
    *(m.release(f"r{n}", f"c{n % 3}") for n in range(6)),
    *(m.attached(f"c{n}", globalVPN="office") for n in range(3)),
    m.manifest("GlobalVPN", "office", CIDR="10.128.0.0/10"),
]


def domains(count):
    return [m.manifest("DomainEntry", f"d{n}.example.com", clusterName="c0") for n in range(count)]


@pytest.fixture
def send(cli):
    def run(command, records, *flags):
        text = "\n---\n".join(map(json.dumps, records))
        return cli(command, "-f", "-", "--set", "fleet", *flags, stdin=text)

    return run


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr("app.cli.manifests.applying.MAX_RECORDS", 4)
    monkeypatch.setattr("app.cli.manifests.in_parts.PART", 2)
    monkeypatch.setattr("app.cli.manifests.in_parts.RENDERED_PART", 2)
    monkeypatch.setattr("services.manifests.pruning.MAX_RECORDS", 2)


async def test_more_than_one_call_takes_are_applied(send):
    applied = await send("apply", [*domains(500), m.attached("c0")])

    assert applied.code == 0
    assert applied.lines[0] == "byokcluster/c0 created"
    assert [row[-1] for row in applied.rows] == ["created"] * 501


async def test_a_dry_run_sees_what_earlier_parts_would_create(small, send, api, backend):
    before = await dump(backend, api.account)

    planned = await send("apply", FLEET, "--dry-run", "-o", "json")

    assert [each["outcome"] for each in json.loads(planned.out)] == ["created"] * len(FLEET)
    assert await dump(backend, api.account) == before


async def test_mistakes_in_any_part_keep_all_from_being_written(small, send, api, backend):
    before = await dump(backend, api.account)
    circle = [m.release(f"x{n}", "c1", dependsOn=[f"x{(n + 1) % 5}"]) for n in range(5)]

    refused = await send("apply", [*FLEET, m.release("lost", "nowhere"), *circle])
    repeated = await send("apply", [*FLEET, m.attached("c0")])

    assert refused.code == repeated.code == 1
    assert "<stdin>:23: clusterName: there is no cluster 'nowhere'" in refused.err
    assert "spec.dependsOn: makes a cycle" in refused.err
    assert "2 mistakes. Nothing was changed." in refused.err
    assert "<stdin>:23: metadata.name: names the same record as <stdin>:15" in repeated.err
    assert await dump(backend, api.account) == before


async def test_a_rerun_finishes_what_was_interrupted(small, send, monkeypatch):
    writes, real = [], Calls.send

    def failing(calls, files, **arguments):
        writes.extend([] if calls.dry_run else [files])
        if len(writes) == 3 and not calls.dry_run:
            raise Unavailable("The server has gone.")
        return real(calls, files, **arguments)

    monkeypatch.setattr(Calls, "send", failing)

    interrupted = await send("apply", FLEET)
    rerun = await send("apply", FLEET)

    assert (interrupted.code, len(interrupted.rows)) == (1, 4)
    assert "again finishes the job" in interrupted.err
    assert [row[-1] for row in rerun.rows] == ["unchanged"] * 4 + ["created"] * 7


async def test_a_part_that_takes_the_server_too_long_is_divided(small, send, monkeypatch):
    real = Calls.send

    def busy(calls, files, **arguments):
        if files[1:] and not calls.dry_run:
            raise LimitExceeded("Applying took over 40 s.")
        return real(calls, files, **arguments)

    monkeypatch.setattr(Calls, "send", busy)

    assert [row[-1] for row in (await send("apply", FLEET)).rows] == ["created"] * len(FLEET)


async def test_a_prune_knows_the_manifests_of_all_parts(small, send):
    await send("apply", [*FLEET[1:], *domains(5)])
    others = [m.attached(f"other{n}") for n in range(30)]

    wrong = await send("apply", others, "--prune")
    planned = await send("apply", FLEET[1:], "--prune", "--dry-run")
    pruned = await send("apply", FLEET[1:], "--prune")

    assert (wrong.code, wrong.out) == (1, "")
    assert "would delete 15 of the 15 records" in wrong.err
    assert [row[-1] for row in pruned.rows] == ["unchanged"] * 10 + ["deleted"] * 5
    assert planned.lines == [f"{line} (dry run)" for line in pruned.lines]


async def test_a_prune_in_parts_spares_what_an_unchanged_manifest_depends_on(small, send):
    kept = [m.attached("c0"), m.release("web", "c0", dependsOn=["db"]), *domains(3)]
    await send("apply", [*kept, m.release("db", "c0")])

    refused = await send("apply", kept, "--prune")

    assert (refused.code, refused.out) == (1, "")
    assert "'web' still names it in dependsOn" in refused.err


def test_a_manifest_means_the_same_in_a_part():
    text = f"""\
kind: HelmRelease
clusterName: 0123
x-base: &base {{a: 1}}
metadata: {{name: web, labels: {{version: 1.30, on: yes}}}}
spec:
  chartVersion: 1.30
  values:
    <<: *base
    "<<": quoted
    ? {"é" * 300}
    : long
    tag: 1.30
    mode: 0755
    plain: [on, "on", ~, 1e3, 12e45678, 0x1F, 2027-01-04, "", [], {{}}]
    odd: ["[:80, fd00::]", " *a &b.c", "😀 é \\u2028 \\t \\\\u0041 \\"", "- |\\n \\tx", "#"]
"""
    manifests = read_manifests("web.yaml", text)
    (entry,) = Parts(manifests).entries

    (sent,) = plan_for(read_manifests("0", entry.source.text)).steps

    assert json.dumps(sent.given) == json.dumps(entry.step.given)

import json
import math
from base64 import b64decode

import pytest

from adapters.toolchain import HELM, locate
from entities.releases.values import check_values, check_values_yaml, values_file
from entities.yaml.helm import read_documents
from tests.support.components.charts import build_chart
from tests.support.lab.processes import CommandFailed, run

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
ACCEPTED = [
    "",
    "# only a comment",
    "null",
    "\ufeffa: 1",
    "a: 1\na: 2",
    "---\na: 1\n--- # next\nb: 2\n---\n",
    "a: 1\n...\nb: [",
    "a: 1\r\nb: |\r\n  x\r\n  y\r\n",
    '{\n\t"a": 1\n}',
    "a: &x {b: 1}\nc: {<<: *x, d: 2}\ne: {b: 3, <<: [*x]}\nf: &x 1\ng: *x",
    "a: !custom 1\nb: !!str 1\nc: !!binary aGk=\nd: !!float 1\ne: !!set {x}",
    "1: a\non: b\n1.5: c\n0x10: d",
    "a: [1.10, on, Off, y, N, oN, 0755, 0o17, 089, 22:22, 1e3, '1e3', 'n', 1_000, 0x1F, 0b11, ~]",
    "a: [2024-01-01, .5, +1, 1., -, =, <<, 1e999, 1.2.3, 😀, http://a.test:80/b]",
]
REFUSED = [
    ("private", 1, 1),
    ("- private", 1, 1),
    ("a: 1\n---\n- private", 3, 1),
    ("--- {private: 1}", 1, 4),
    ("%YAML 1.1\n---\nprivate: 1", 2, 1),
    ("a:\n\tprivate: 1", 2, 1),
    ("a: 1\nb: private: 2", 2, 11),
    ("a: *private", 1, 4),
    ("a: &private [*private]", 1, 14),
    ("a: &private 1\n---\nb: *private", 3, 4),
    ("private: .inf", 1, 10),
    ("private: !!int x", 1, 10),
    ("private: !!binary '*'", 1, 10),
    ("~: private", 1, 1),
    ("[private]: 1", 1, 1),
    ("<<: private", 1, 1),
    ("a: 1\nprivate: \x00", 2, 10),
    ('private: "\\ud83d\\ude00"', 1, 13),
    (BOMB, 10, 10),
]


@pytest.fixture
def chart_sees(tmp_path):
    async def call(content, defaults=""):
        template = "seen: {{ toJson .Values | b64enc }}"
        (tmp_path / "c.tgz").write_bytes(build_chart("c", "1.0.0", {"a.yaml": template}, defaults))
        (tmp_path / "values").write_bytes(content)
        words = "template", tmp_path / "c.tgz", f"--values={tmp_path / 'values'}"
        output = await run(await locate(HELM), *words, env={"HOME": str(tmp_path)})
        return json.loads(b64decode(output.split("seen: ")[1]))

    return call


@pytest.mark.slow
@pytest.mark.parametrize("text", ACCEPTED)
async def test_text_that_helm_accepts_passes_untouched_and_is_read_alike(chart_sees, text):
    check_values_yaml(text)
    assert values_file({}, text) == (text.encode() or b"{}\n")
    ours = {key: value for each in read_documents(text) for key, value in each.value.items()}
    assert await chart_sees(values_file(None, text)) == ours


@pytest.mark.slow
@pytest.mark.parametrize(("text", "line", "column"), REFUSED, ids=range(len(REFUSED)))
async def test_text_that_helm_refuses_is_refused_by_position(chart_sees, text, line, column):
    with pytest.raises(CommandFailed, match="failed to parse"):
        await chart_sees(text.encode())
    with pytest.raises(ValueError, match=rf"\(line {line}, column {column}\)$") as caught:
        check_values_yaml(text)
    assert "private" not in str(caught.value)


@pytest.mark.parametrize(
    "text",
    ["a: " + "[" * 300 + "]" * 300, f"a: &a {'x' * 1_000_000}\nb: [{'*a, ' * 90}]"],
    ids=["deep", "long"],
)
def test_text_that_is_huge_once_read_is_refused(text):
    with pytest.raises(ValueError, match="more than"):
        check_values_yaml(text)


@pytest.mark.slow
async def test_a_map_reaches_the_chart_as_it_was_sent(chart_sees):
    values = {
        "texts": ["1.10", "on", "0755", "22:22", "1e3", "n", "null", "", " a ", "a\r\n---\nb", "#"],
        "characters": "😀é/\\" + "".join(map(chr, range(0xA1))) + " \u2028 \u2029\ufeff\uffff",
        "numbers": [1.1, 1e-7, 1e300, -0.5, 2**53, -(2**31) - 1, True],
        "a.b": {"c.d": 1, "on": 2, "1": 3, "": 4, "<<": {"e": 5}, "k" * 1022: 6},
        "empty": [{}, [], None],
    }
    check_values(values)
    assert await chart_sees(values_file(values, None)) == values


@pytest.mark.slow
async def test_nulls_and_64_bit_integers_mean_what_they_mean_in_a_file(chart_sees):
    defaults = "a: {b: 1, c: 2}\nd: 3"
    text = f"a: {{b: null}}\nd:\ne: {2**63 - 1}"
    seen = await chart_sees(
        values_file({"a": {"b": None}, "d": None, "e": 2**63 - 1}, ""), defaults
    )
    assert seen == await chart_sees(text.encode(), defaults)
    # Helm holds every number as a double.
    assert seen == {"a": {"c": 2}, "e": 9223372036854776000}


@pytest.mark.slow
async def test_a_map_that_fills_helm_s_buffer_exactly_is_not_dropped(chart_sees):
    values = {"a": "x" * (4096 - len('{"a": ""}'))}
    assert await chart_sees(values_file(values, None)) == values


@pytest.mark.parametrize(
    "values",
    [
        ["private"],
        {"private": math.nan},
        {"private": [math.inf]},
        {"private": 10**400},
        {"private": "\ud83d"},
        {"private": b""},
        {1: "private"},
        {"private".ljust(1023): 1},
        {"private": json.loads("[" * 300 + "]" * 300)},
    ],
)
def test_a_map_that_no_file_can_express_is_refused(values):
    with pytest.raises(ValueError, match=r"^(has|is|must) ") as caught:
        check_values(values)
    assert "private" not in str(caught.value)

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from entities.errors import BadInput
from entities.yaml.reader import MAX_CHARACTERS, MAX_DEPTH
from entities.yaml.text import TextReader, read_yaml

json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def refusal(text):
    with pytest.raises(BadInput) as raised:
        read_yaml(text, path="values")
    [violation] = raised.value.violations
    assert violation.path == "values"
    return violation.message


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("", None),
        ("# only a comment\n", None),
        ("\ufeffa: 1\r\nb: |\r\n  x\r\n", {"a": 1, "b": "x\n"}),
        ("---\na: 1\n---\n", {"a": 1}),
        ("[on, no, 22:22, 2024-01-02, true, ~]", ["on", "no", "22:22", "2024-01-02", True, None]),
        ("{80: a, true: b}", {"80": "a", "true": "b"}),
        ("- &a {x: 1, y: 1}\n- {y: 2, <<: *a}", [{"x": 1, "y": 1}, {"x": 1, "y": 2}]),
        ("- <<: [{x: 1}, {x: 2}]", [{"x": 1}]),
        ("[0123, 0o17, 0x1F, 1_000, 1e3, -.5, _1]", [123, 15, 31, 1000, 1000.0, -0.5, "_1"]),
        ("%YAML 1.1\n---\n[yes, 017]", [True, 15]),
        ("[--listen, :80, fd00::, {a: ::1}]", ["--listen", ":80", "fd00::", {"a": "::1"}]),
        ("- &a.b x\n- *a.b\n- see *a.b\n- '*a.b'", ["x", "x", "see *a.b", "*a.b"]),
        (r"""["\ud83d\ude00", '\ud83d', "\\ud83d"]""", ["😀", r"\ud83d", r"\ud83d"]),
        ("a: |\n  \tb\n  c\n", {"a": "\tb\nc\n"}),
        ("a: | \r\n\r\n  \tb\r\nc: |- # note\n  \td", {"a": "\n\tb\n", "c": "\td"}),
        ('- >\n  ls |\n  \tsort\n- "ls |\n  \tsort"', ["ls |\n\tsort\n", "ls | sort"]),
        ("- &a+b@c:d x\n- *a+b@c:d", ["x", "x"]),
        ('{"a" :1, "b":2}', {"a": 1, "b": 2}),
    ],
)
def test_yaml_1_2_is_read_as_json_values(text, value):
    assert read_yaml(text) == value


def test_a_document_may_follow_the_end_of_another_without_dashes():
    text = "a: 1\n...\nb: 2\r\n... # end\r\nc: 3\n...\n# next\n%YAML 1.1\n---\nd: on\n...\n"

    found = [(each.value, each.line) for each in TextReader().documents(text)]

    assert found == [({"a": 1}, 1), ({"b": 2}, 3), ({"c": 3}, 5), ({"d": True}, 10)]


def test_numbers_can_stay_as_written():
    assert read_yaml("[0123, 1.10, true]", numbers_as_text=True) == ["0123", "1.10", True]


@given(json_values, st.sampled_from([None, 2, "\t"]), st.booleans())
def test_json_means_what_it_means_to_a_json_parser(value, indent, ensure_ascii):
    assert read_yaml(json.dumps(value, indent=indent, ensure_ascii=ensure_ascii)) == value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a: 1\nb: hunter2: x", "line 2, column 11"),
        ("a: *hunter2", "line 1, column 4"),
        ("é: [hunter2", "brackets (line 1, column 12)"),
        ("é: é\nb: [:80, é, *hunter2]", "line 2, column 13"),
        ("a:\n\tb: hunter2", "tab where YAML needs spaces (line 2, column 1)"),
        ("hunter2: 1\nhunter2: 2", "same key twice; remove one (line 2, column 1)"),
        ("a: 1\nb: hunter2\x00", "control character (line 2, column 11)"),
        ("a: !hunter2 x", "quote it (line 1, column 4)"),
        ("a: !!int hunter2", "quote it (line 1, column 4)"),
        ("a: !!python/object:hunter2 {}", "has a tag"),
        ("```yaml\na: hunter2\n```", "code fence"),
        ("a:\xa0hunter2\nb: 1", "no-break space on line 1"),
        ("a: .inf", "JSON cannot express"),
        ('a: "hunter2\\ud800"', "half a character"),
        ("a: hunter2\n---\nb: 1", "several YAML documents"),
    ],
)
def test_errors_give_the_place_but_not_the_content(text, expected):
    message = refusal(text)
    assert expected in message
    assert "hunter2" not in message


@pytest.mark.parametrize("text", ["[" * 100_000, "- " * 100_000, "&a [*a]", "&a {<<: *a}"], ids=len)
def test_deep_or_circular_documents_are_refused(text):
    assert f"more than {MAX_DEPTH} levels" in refusal(text)


def test_aliases_count_as_what_they_stand_for():
    levels = [f"- &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(20)]
    assert "aliases written out" in refusal("\n".join(["- &a0 x", *levels]))
    assert "aliases written out" in refusal(f"- &a {'x' * 10_000}\n" + "- *a\n" * 500)


def test_oversized_text_is_refused():
    assert "4,000,000 characters" in refusal("#" * (MAX_CHARACTERS + 1))


@given(st.lists(st.sampled_from([*"[]{}:,-?&*!|>'\"%#\\\n\t a1._", "<<", "!!int ", "%YAML 1."])))
def test_any_text_is_read_or_refused_cleanly(pieces):
    try:
        value = read_yaml("".join(pieces))
    except BadInput:
        return
    assert json.loads(json.dumps(value, allow_nan=False)) == value


@pytest.mark.parametrize(
    ("refused", "quoted", "value"),
    [
        (": x", '"": x', {"": "x"}),
        ("a: b\x85c", r'a: "b\x85c"', {"a": "b\x85c"}),
        ("a: b\u2028c", r'a: "b\u2028c"', {"a": "b\u2028c"}),
        ("a: b\u2029c", r'a: "b\u2029c"', {"a": "b\u2029c"}),
        ("a: >\n  \tb\n", r'a: "\tb\n"', {"a": "\tb\n"}),
    ],
)
def test_what_libyaml_refuses_can_be_written_in_double_quotes(refused, quoted, value):
    with pytest.raises(BadInput, match=r"line \d"):
        read_yaml(refused)
    assert read_yaml(quoted) == value

import pytest

from adapters.catalogue import Catalogue
from entities.errors import StartupError
from tests.support.api.templates import CATALOGUE

BROKER = "categories[queues].items[broker]"


def refusal(path):
    with pytest.raises(StartupError) as caught:
        Catalogue(path)
    assert str(path) in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("text", [CATALOGUE, "\ufeff" + CATALOGUE.replace("\n", "\r\n")])
def test_a_replacement_takes_the_place_of_the_default(tmp_path, text):
    (path := tmp_path / "catalogue.yaml").write_bytes(text.encode())
    catalogue = Catalogue(path)
    assert [each.display_name for each in catalogue.categories] == ["Files d'attente à messages"]
    assert catalogue.template("queues", "broker").chart.version == "1.10.0"
    assert catalogue.template("databases", "postgresql") is None


@pytest.mark.parametrize(
    ("right", "wrong", "told"),
    [
        ("multiplier:", "multipler:", "fields[cpu].multipler is not a known key; did you mean mul"),
        ("inputType: Number", "inputType: number", "inputType is not a type; did you mean Number"),
        ("defaultValue: 0.5", "defaultValue: 9", "defaultValue must be at most 8 vCPU"),
        ("min: 0.1", "min: 9", f"{BROKER}.fields[cpu].min must not be above max"),
        ("multiplier: 1000", "multiplier: 0", "multiplier must be above 0"),
        ("required: true", "min: 0", "fields[greeting].min does not apply to the type String"),
        ("required: true", "rule: {pattern: '(', message: x}", "is not a regular expression"),
        ("[1, 3]", "[1, many]", "fields[replicas].choices[1] must be a number"),
        ("name: replicas", "name: cpu", "fields[cpu].name repeats 'cpu'"),
        ("name: retired", "name: broker", f"{BROKER}.name repeats 'broker'"),
        ("[replicas]", "[resources]", "paths[0] overlaps resources.cpu"),
        ("[replicas]", "[]", "fields[replicas].paths needs at least 1"),
        ("${auth.password}", "${auth.pasword}", "placeholder 'auth.pasword'; did you mean auth.pa"),
        ("${name}.", "${name.", "outputs[uri].value has the unknown placeholder"),
        ('"1.10.0"', "1.10", f"{BROKER}.chart.version must be a string"),
        ("https://127.0.0.1:1", "file://", "chart.repository must not be a local path"),
        ("{name: redis}", "{name: rediss}", "chart.name is not a built-in chart"),
        ("active: false", "kind: Redis", "items[retired].kind has no meaning here"),
        ("active: false", "keptSecret: {name: s, keys: {a: b}}", "keptSecret.keys.a must be"),
        ("        displayName: Broker\n", "", f"{BROKER}.displayName is required"),
        ("    items:", "\titems:", "the file has a tab where YAML needs spaces (line 4"),
        (CATALOGUE, "", "categories is required"),
        (CATALOGUE, "- category: queues", "the file must be a mapping"),
    ],
)
def test_a_mistake_stops_the_start_and_names_its_place(tmp_path, right, wrong, told):
    assert right in CATALOGUE
    (path := tmp_path / "catalogue.yaml").write_bytes(CATALOGUE.replace(right, wrong).encode())
    assert told in refusal(path)


def test_a_file_that_cannot_be_read_says_why(tmp_path):
    path = tmp_path / "catalogue.yaml"
    assert "No such file" in refusal(path)
    path.write_text(CATALOGUE, encoding="utf-16")
    assert "Save it as UTF-8" in refusal(path)

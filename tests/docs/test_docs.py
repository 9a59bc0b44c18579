import re
from pathlib import Path

import graphql
import pytest

from app.settings.settings import Settings
from resolvers.registry import build_schema

ROOT = Path(__file__).parents[2]
DOCS = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *DOCS]
FOLDERS = (
    *("adapters", "app", "entities", "resolvers", "schema", "services", "web/src"),
    *("benchmarks", "deploy", "examples", "requirements", "tests"),
)
NAMING_FILES = ("py", "ts", "tsx", "yaml", "yml", "sh", "txt")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_field_names_fit_the_schema(page):
    schema, text = build_schema()._schema, page.read_text()
    for example in re.findall(r"```graphql\n(.*?)```", text, re.DOTALL):
        assert graphql.validate(schema, graphql.parse(example)) == []
    roots = schema.query_type, schema.mutation_type, schema.subscription_type
    fields = {name: field for root in roots for name, field in root.fields.items()}
    assert set(re.findall(r"\binfra_\w+\b(?!…)", text)) - fields.keys() == set()
    for name, arguments in re.findall(r"`(infra_\w+)\(([\w:, ]+)\)`", text):
        assert set(re.findall(r"\w+", arguments)) <= fields[name].args.keys(), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchors_of(target).count(anchor) == 1, f"{path}#{anchor}"


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_source_paths_exist(page):
    """A name in capitals is a placeholder, as in `entities/KIND.py`: the folder above it counts."""
    named = re.findall(rf"(?<![\w./-])((?:{'|'.join(FOLDERS)})/[\w./-]*)", page.read_text())
    paths = {re.sub(r"/[A-Z]+\b.*|\.$", "", path) for path in named}
    # In the chart's kubectl commands, `deploy/` means a Deployment.
    paths -= {"deploy/fleetgraph-worker"}
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_pages_that_the_code_names_exist():
    patterns = [f"{folder}/**/*.{kind}" for folder in FOLDERS for kind in NAMING_FILES]
    found = (file for pattern in patterns for file in ROOT.glob(pattern))
    files = [file for file in found if "node_modules" not in file.parts]
    named = {path for file in files for path in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_every_setting_and_page_is_listed():
    pages = ("configuration", "limits")
    text = "".join((ROOT / f"docs/reference/{page}.md").read_text() for page in pages)
    assert [name for name in Settings.model_fields if f"{name.upper()}`" not in text] == []
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS if f"({page.relative_to(ROOT)})" not in readme] == []

import re
from pathlib import Path

import graphql
import pytest

from app.settings.settings import Settings
from resolvers.registry import build_schema

ROOT = Path(__file__).parents[2]
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_and_field_names_fit_the_schema(page):
    schema, text = build_schema()._schema, page.read_text()
    for example in re.findall(r"```graphql\n(.*?)```", text, re.DOTALL):
        assert graphql.validate(schema, graphql.parse(example)) == []
    roots = schema.query_type, schema.mutation_type, schema.subscription_type
    fields = {name for root in roots for name in root.fields}
    assert set(re.findall(r"\binfra_\w+\b(?!…)", text)) - fields == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text() if anchor else "", re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"\W+", "-", each.lower()) for each in headings]


def test_every_setting_and_page_is_listed():
    text = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("configuration", "limits"))
    assert [name for name in Settings.model_fields if f"{name.upper()}`" not in text] == []
    assert [p.name for p in DOCS if f"(docs/{p.name})" not in PAGES[0].read_text()] == []

"""The build's decisions, with real npm on a project that has no packages."""

import json
import os
import re
from pathlib import Path

import pytest

from app.web_build import NODE, WebBundle
from entities.errors import StartupError

BUILD = """
const fs = require("fs"), out = process.argv[process.argv.indexOf("--outDir") + 1];
fs.mkdirSync(out, { recursive: true });
fs.writeFileSync(`${out}/index.html`, fs.readFileSync("src/page"));
"""


@pytest.fixture
def bundle(tmp_path):
    manifest = {"name": "site", "scripts": {"build": "node build.js"}}
    files = {
        "schema/schema.graphql": "",
        "app/__init__.py": "",
        "web/package.json": json.dumps(manifest),
        "web/package-lock.json": json.dumps({"lockfileVersion": 3, "packages": {"": {}}}),
        "web/build.js": BUILD,
        "web/src/page": "first",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return WebBundle(tmp_path)


@pytest.mark.slow
def test_it_is_rebuilt_only_when_stale_and_outlasts_a_failed_build(bundle):
    source, page = bundle.sources / "src/page", bundle.output / "index.html"
    bundle.build()
    assert page.read_text() == "first"

    page.write_text("left alone")
    os.utime(source)
    (bundle.sources / "src/generated.ts").write_text("made by the build")
    bundle.build()
    assert page.read_text() == "left alone"

    source.write_text("second")
    bundle.build()
    assert page.read_text() == "second"

    source.unlink()
    with pytest.raises(StartupError, match=r"(?s)`npm run build` failed.*src/page"):
        bundle.build()
    assert page.read_text() == "second"


def test_a_node_on_path_is_taken_if_the_webs_packages_support_it():
    manifest = json.loads((Path(__file__).parents[2] / "web/package.json").read_text())
    assert manifest["engines"]["node"] == "^20.19.0 || >=22.13.0"
    versions = ["18.20.4", "20.18.3", "20.19.0", "21.7.3", "22.12.0", "22.13.0", "24.1.0", "30.0.0"]
    taken = [each for each in versions if re.search(NODE.suitable, f"v{each}")]
    assert taken == ["20.19.0", "22.13.0", "24.1.0", "30.0.0"]

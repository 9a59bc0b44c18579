"""Installs into a new environment with only the runtime dependencies, and serves from there."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from app.web_build import WebBundle
from tests.support.api import operations as ops
from tests.support.components.server import Server, assert_pages_are_served

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
UV = Path(sys.executable).with_name("uv")
PACKAGES = ("adapters", "app", "entities", "resolvers", "schema", "services")


def run(*command, **options):
    subprocess.run(command, check=True, **options)


@pytest.fixture
def checkout(tmp_path):
    """The working tree's source, as a repository that is deleted before anything is served."""
    copy = tmp_path / "checkout"
    made = shutil.ignore_patterns("__pycache__", "node_modules", "generated.ts", "web")
    for name in (*PACKAGES, "web"):
        shutil.copytree(ROOT / name, copy / name, ignore=made)
    for name in ("pyproject.toml", "hatch_build.py", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    git = "git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@localhost"
    run(*git, "init", "--quiet")
    run(*git, "add", ".")
    run(*git, "-c", "commit.gpgsign=false", "commit", "--quiet", "--message", "source")
    return copy


@pytest.fixture
def without_node(tmp_path):
    """An environment whose PATH has only what a build needs besides Node."""
    (programs := tmp_path / "programs").mkdir()
    for name in ("sh", "env", "git"):
        (programs / name).symlink_to(shutil.which(name))
    return os.environ | {"PATH": str(programs), "FLEETGRAPH_CACHE_DIR": str(tmp_path / "cache")}


def build_wheel(checkout, environment, *flags):
    output = checkout.with_name("dist")
    command = UV, "build", "--quiet", "--python", sys.executable, "--out-dir", output
    run(*command, *flags, checkout, env=environment)
    (wheel,) = output.glob("*.whl")
    return wheel


async def test_a_git_install_builds_the_pages_and_serves_them(checkout, tmp_path):
    await install_and_serve(f"git+{checkout.as_uri()}", checkout, tmp_path)


async def test_a_current_bundle_goes_through_the_source_archive_into_a_wheel_without_node(
    checkout, tmp_path, without_node
):
    bundle = WebBundle()
    await asyncio.to_thread(bundle.build)
    shutil.copytree(bundle.output, checkout / "app/web")
    wheel = build_wheel(checkout, without_node)
    assert not (tmp_path / "cache").exists()
    await install_and_serve(wheel, checkout, tmp_path, without_node)


@pytest.mark.full
async def test_without_node_the_wheels_build_fetches_it(checkout, tmp_path, without_node):
    wheel = build_wheel(checkout, without_node, "--wheel")
    assert list((tmp_path / "cache").glob("programs/nodejs-*/bin/node"))
    await install_and_serve(wheel, checkout, tmp_path, without_node)


async def install_and_serve(target, checkout, tmp_path, variables=os.environ):
    environment = tmp_path / "environment"
    run(UV, "venv", "--quiet", "--python", sys.executable, environment)
    pinned = "--constraint", ROOT / "requirements/runtime.txt"
    install = UV, "pip", "install", "--quiet", "--python", environment / "bin/python"
    run(*install, *pinned, target, env=variables)
    source_files = {
        each.relative_to(checkout)
        for name in PACKAGES
        for each in (checkout / name).rglob("*")
        if "__pycache__" not in each.parts
    }
    shutil.rmtree(checkout)

    (installed,) = environment.glob("lib/*/site-packages")
    assert [each for each in source_files if not (installed / each).exists()] == []
    command, path = environment / "bin/fleetgraph", {"PATH": variables["PATH"]}
    async with Server(tmp_path / "elsewhere", path, command) as server:
        await assert_pages_are_served(server.api.http)
        await ops.create_cluster(server.api, "c")
        assert await ops.cluster_when(server.api, "c", lambda c: c["status"]["checks"])
        assert "AWSTemplateFormatVersion" in (await server.cli("aws-template")).stdout

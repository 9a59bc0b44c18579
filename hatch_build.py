"""Puts the web bundle into wheels and source archives, so that installing them needs no Node."""

import sys

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class WebBundleHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, list[str]]) -> None:
        # An editable install serves the checkout's own bundle, which `make web` builds.
        if version == "editable":
            return
        sys.path.insert(0, self.root)
        from app.web_build import WebBundle
        from entities.errors import StartupError

        try:
            WebBundle().build()
        except StartupError as error:
            sys.exit(f"Error: {error}")
        build_data["artifacts"].append("/app/web")

"""The agent as one file that Python runs."""

import io
import zipfile
from functools import cache
from importlib.resources import files

_PACKAGE = "fleetgraph_agent"


@cache
def program_archive() -> bytes:
    """Has no timestamps or compression, so that every replica gets the same checksum."""
    sources = {
        f"{_PACKAGE}/{each.name}": each.read_text(encoding="utf-8")
        for each in files("adapters.agent_program").iterdir()
        if each.name.endswith(".py")
    }
    sources["__main__.py"] = f"from {_PACKAGE}.main import main\n\nmain()\n"
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in sorted(sources):
            archive.writestr(zipfile.ZipInfo(name), sources[name])
    return content.getvalue()

"""A stand-in for the stock Python image: this interpreter and its standard library, alone."""

import sys
import sysconfig
from pathlib import Path

from tests.support.lab.images import REPOSITORY, Image, shared_libraries

_LEFT_OUT = {"site-packages", "dist-packages", "test", "idlelib", "__pycache__"}


async def python_image(tag):
    interpreter, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    modules = [
        path
        for entry in library.iterdir()
        if entry.name not in _LEFT_OUT
        for path in (entry, *entry.rglob("*"))
        if path.suffix in (".py", ".so") and path.is_file()
    ]
    binaries = [interpreter, *(each for each in modules if each.suffix == ".so")]
    files = {str(path): path for path in (interpreter, *modules)}
    return Image(
        f"{REPOSITORY}/python:{tag}",
        files | await shared_libraries(*binaries),
        {"/usr/local/sbin/python3": str(interpreter)},
    )

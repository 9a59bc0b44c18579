"""Settings for admission plugins."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from entities.errors import StartupError

if TYPE_CHECKING:
    from adapters.admission import AdmissionPlugins

_VARIABLE = "FLEETGRAPH_ADMISSION_PLUGINS"


class AdmissionSettings(BaseModel):
    admission_plugins: str | None = None
    """A JSON list, or the path of a file that holds one."""

    def admission(self) -> "AdmissionPlugins":
        from adapters.admission import AdmissionPlugins, Endpoint

        endpoints: list[Endpoint] = []
        faults: list[str] = []
        for number, entry in enumerate(_entries(self.admission_plugins or "[]"), 1):
            try:
                endpoint = Endpoint.model_validate(entry)
            except ValidationError as error:
                faults += [f"plugin {number}: {_reason(each)}" for each in error.errors()]
                continue
            if any(each.name == endpoint.name for each in endpoints):
                faults.append(f"plugin {number}: the name {endpoint.name!r} is taken already")
            endpoints.append(endpoint)
        if faults:
            raise StartupError("\n".join(f"{_VARIABLE}: {each}" for each in faults))
        return AdmissionPlugins(endpoints)


def _entries(setting: str) -> list[object]:
    from entities.admission.plugin import MAX_REGISTERED

    is_inline = setting.lstrip().startswith(("[", "{"))
    try:
        entries = json.loads(setting if is_inline else Path(setting).expanduser().read_bytes())
    except OSError as error:
        raise StartupError(
            f"{_VARIABLE} is neither a JSON list nor a file that can be read: {error.strerror}."
        ) from None
    except ValueError as error:
        raise StartupError(f"{_VARIABLE} does not hold valid JSON: {error}.") from None
    if not isinstance(entries, list) or len(entries) > MAX_REGISTERED:
        raise StartupError(f"{_VARIABLE} must hold a list of at most {MAX_REGISTERED} plugins.")
    return entries


def _reason(details: ErrorDetails) -> str:
    from adapters.admission import Endpoint

    message = details["msg"].removeprefix("Value error, ")
    if details["type"] == "extra_forbidden":
        keys = ", ".join(str(each.alias) for each in Endpoint.model_fields.values())
        message = f"is not one of {keys}"
    return ": ".join(filter(None, (".".join(map(str, details["loc"])), message)))

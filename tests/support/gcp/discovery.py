"""Holds requests to the discovery documents, Google's own models of its APIs."""

import json
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

_JSON_TYPES = {
    "array": list,
    "boolean": bool,
    "integer": int,
    "number": (int, float),
    "object": dict,
    "string": str,
}
_COLLECTION = re.compile(r".*?/projects/[^/]+(?:/global|/(?:regions|zones)/[^/]+)?(/[^/]+)")


class InvalidRequest(Exception):
    pass


@cache
def _document(api="compute"):
    package = Path(find_spec("googleapiclient").origin).parent
    return json.loads((package / f"discovery_cache/documents/{api}.v1.json").read_bytes())


@cache
def _routes():
    routes = []
    for resource in _document()["resources"].values():
        for method in resource["methods"].values():
            pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", method["path"])
            pattern = re.sub(r"\{\+(\w+)\}", r"(?P<\1>.+)", pattern)
            routes.append((f"/{_document()['servicePath']}{pattern}", method))
    # A literal segment wins over a parameter in its place.
    return sorted(routes, key=lambda route: route[0].count("(?P"))


@cache
def _routes_through(segment):
    """Compiling all the API's routes would take a second."""
    return [(re.compile(pattern), method) for pattern, method in _routes() if segment in pattern]


def validate(verb, path, query, body=None):
    """The method's id, such as `compute.regions.list`, and its path and query parameters."""
    collection = _COLLECTION.match(path)
    for pattern, method in _routes_through(collection[1] if collection else ""):
        if method["httpMethod"] == verb and (match := pattern.fullmatch(path)):
            _check_parameters(method, match.groupdict(), query)
            if "request" in method:
                _check_value(body or {}, method["request"], "resource")
                _check_required(body or {}, method)
            elif body:
                raise InvalidRequest(f"{method['id']} takes no body")
            return method["id"], {**query, **match.groupdict()}
    raise InvalidRequest(f"no method answers {verb} {path}")


def validate_storage(verb, path, query):
    """As `validate`, for the methods on objects. `path` is still percent-encoded."""
    service = _document("storage")["servicePath"]
    for method in _document("storage")["resources"]["objects"]["methods"].values():
        template = f"/{service}{method['path']}"
        if query.get("uploadType") == "media" and "mediaUpload" in method:
            template = method["mediaUpload"]["protocols"]["simple"]["path"]
        if query.get("alt") == "media" and method.get("useMediaDownloadService"):
            template, query = f"/download{template}", query | {"alt": "json"}
        match = re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template), path)
        if method["httpMethod"] == verb and match:
            in_path = {name: unquote(value) for name, value in match.groupdict().items()}
            _check_parameters(method, in_path, query, "storage")
            return method["id"], query | in_path
    raise InvalidRequest(f"no method answers {verb} {path}")


def check_storage_answer(body, schema):
    known = _document("storage")["schemas"][schema]["properties"]
    assert all(isinstance(it, _JSON_TYPES[known[name]["type"]]) for name, it in body.items())
    return body


def _check_parameters(method, in_path, query, api="compute"):
    known = _document(api)["parameters"] | method.get("parameters", {})
    for name in query:
        if known.get(name, {}).get("location") != "query":
            raise InvalidRequest(f"unknown parameter {name}")
    given = query | in_path
    for name, schema in known.items():
        if name in given:
            _check_text(given[name], schema, name)
        elif schema.get("required"):
            raise InvalidRequest(f"missing parameter {name}")


def _check_required(body, method):
    for name, field in _document()["schemas"][method["request"]["$ref"]]["properties"].items():
        if method["id"] in field.get("annotations", {}).get("required", []) and name not in body:
            raise InvalidRequest(f"missing field resource.{name}")


def _check_text(text, schema, where):
    patterns = [schema.get("pattern")]
    if schema["type"] == "boolean":
        patterns.append("true|false")
    if "int" in schema.get("format", ""):
        patterns.append(r"\d+" if schema["format"].startswith("u") else r"-?\d+")
    matches = all(re.fullmatch(pattern, text) for pattern in patterns if pattern)
    if not matches or text not in schema.get("enum", [text]):
        raise InvalidRequest(f"invalid value for {where}")


def _check_value(value, schema, where):
    if "$ref" in schema:
        schema = _document()["schemas"][schema["$ref"]]
    if schema["type"] == "any":
        return
    if not isinstance(value, _JSON_TYPES[schema["type"]]):
        raise InvalidRequest(f"{where} must be of type {schema['type']}")
    if isinstance(value, str):
        _check_text(value, schema, where)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            _check_value(item, schema["items"], f"{where}[{index}]")
    elif isinstance(value, dict):
        for name, item in value.items():
            field = schema.get("properties", {}).get(name) or schema.get("additionalProperties")
            if field is None:
                raise InvalidRequest(f"unknown field {where}.{name}")
            _check_value(item, field, f"{where}.{name}")

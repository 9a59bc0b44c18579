"""`Shape.copy_from` as straight-line Python. Without it, a large uncached page is 13% slower."""

from typing import Any

from schema.fast.shapes import Anomaly, Complete, Shape

_START = """
def copy(source):
    if type(source) is not dict:
        raise Anomaly
    response = blank.copy()"""
_FIELD = """
    if (value := source.get(name{0})) is not None:
        response[key{0}] = """
_UNLESS_READY = "value if type(value) is ready{0} else "
_COMPLETED = "complete{0}(value)"
_REQUIRED = """
    else:
        raise Anomaly"""
_END = """
    return response"""


def unrolled(shape: Shape) -> Complete:
    """No part of a query enters the code: names reach it as the values of numbered variables."""
    values: dict[str, Any] = {"Anomaly": Anomaly, "blank": shape.blank}
    code = _START
    for at, field in enumerate(shape.stored):
        values |= {f"{name}{at}": value for name, value in field._asdict().items()}
        if (child := shape.children.get(field.key)) and field.complete == child.copy_from:
            values[f"complete{at}"] = unrolled(child)
        step = _FIELD + (_UNLESS_READY if field.ready else "") + _COMPLETED
        code += step.format(at) + (_REQUIRED if field.required else "")
    exec(code + _END, values)
    copy: Complete = values.pop("copy")
    return copy

"""The messages of `cnpgi.operator.v1.Operator`, as in examples/admission-plugin/operator.proto.

They are described at run time, because generated code only loads on some versions of protobuf.
A message's name is not on the wire, so calls of one shape share a message.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

SERVICE = "cnpgi.operator.v1.Operator"

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {"bytes": _Field.TYPE_BYTES, "string": _Field.TYPE_STRING, "enum": _Field.TYPE_INT32}
_SHAPES = {
    "Request": ("bytes first", "bytes second"),
    "Json": ("bytes text",),
    "Nothing": (),
    "Rpc": ("enum type",),
    "Capability": ("Rpc rpc",),
    "Capabilities": ("repeated Capability capabilities",),
    "Error": ("repeated string path_components", "string value", "string message"),
    "Errors": ("repeated Error errors",),
}
"""Each message's fields, numbered from 1."""


def _messages() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="admission.proto", syntax="proto3")
    for name, fields in _SHAPES.items():
        message = file.message_type.add(name=name)
        for number, declaration in enumerate(fields, 1):
            *repeated, kind, field_name = declaration.split()
            label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=number, label=label)
            field.type = _SCALARS.get(kind, _Field.TYPE_MESSAGE)
            if kind not in _SCALARS:
                field.type_name = f".{kind}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in _SHAPES
    }


MESSAGES = _messages()

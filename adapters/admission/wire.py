"""The messages of `cnpgi.operator.v1.Operator`, as in examples/admission-plugin/operator.proto.

A message's name is not on the wire, so calls of one shape share a message.
"""

from adapters.protobuf_messages import message_classes

SERVICE = "cnpgi.operator.v1.Operator"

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
MESSAGES = message_classes(_SHAPES)

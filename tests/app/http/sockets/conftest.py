from tests.support.components.sockets import url  # noqa: F401

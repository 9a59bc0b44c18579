from tests.support.sockets import url  # noqa: F401

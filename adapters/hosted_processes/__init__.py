"""Control planes as processes on this machine."""


class ProcessHost:
    capacity = 0

    async def close(self) -> None:
        pass

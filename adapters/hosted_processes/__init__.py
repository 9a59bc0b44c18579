"""Control planes as processes on this machine."""


class ProcessHost:
    async def close(self) -> None:
        pass

"""Admission plugins, over gRPC."""


class AdmissionPlugins:
    async def close(self) -> None:
        pass

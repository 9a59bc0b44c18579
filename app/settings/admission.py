"""Settings for admission plugins."""

from pydantic import BaseModel

from adapters.admission import AdmissionPlugins


class AdmissionSettings(BaseModel):
    def admission(self) -> AdmissionPlugins:
        return AdmissionPlugins()

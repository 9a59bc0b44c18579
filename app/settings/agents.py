"""Settings for TLS, and for agents that connect from behind NAT."""

from pydantic import BaseModel


class AgentSettings(BaseModel):
    pass

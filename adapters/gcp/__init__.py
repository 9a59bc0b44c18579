"""Google Cloud. Importing this package does not import the SDK."""

from adapters.gcp.cloud import GcpCloud, role_definition

__all__ = ["GcpCloud", "role_definition"]

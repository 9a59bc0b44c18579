"""Reading, writing and removing the RBAC objects that a cluster's record keeps in its cluster."""

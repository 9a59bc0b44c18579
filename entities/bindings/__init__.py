"""The RBAC objects that give grants and account roles their meaning inside a cluster."""

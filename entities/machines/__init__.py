"""A managed cluster's or a node pool's machines."""

"""Planning hosted clusters, and joining machines to them."""

"""Pages, filters and counts, each read from an index."""

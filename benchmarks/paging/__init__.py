"""What a page and its count cost in a list of a million claims."""

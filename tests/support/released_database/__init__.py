"""A database of each release, kept in `tests/released/VERSION/` for later ones to open.

`sample_data` fills one through the product, `exchanges` asks it questions, `recording` writes
both down, and `folder` reads and writes the files.
"""

"""Changing many clusters in stages. Nothing here knows what the change is.

Its owner stores a `RolloutProgress`, and on each run tells it which clusters are meant (`enrol`)
and how the started ones are doing (`observe`). `advance` then starts the next ones, by giving each
a new `attempt`. The owner stores that first, and then carries out every attempt that it has not
carried out yet. So a crash at any point repeats nothing and skips nothing.
"""

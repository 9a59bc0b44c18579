"""fleetgraph beside stock Strawberry, Apollo Server and Mercurius: `python -m benchmarks.api`."""

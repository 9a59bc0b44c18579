"""How soon a server is ready, in how much memory, and what a second worker process adds."""

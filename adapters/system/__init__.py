"""Files, processes, threads and tasks of this machine."""

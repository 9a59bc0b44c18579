"""Reading mirrored objects, and deleting volumes."""

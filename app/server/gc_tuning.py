"""Keeps Python's garbage collector out of the way of start-up and of requests."""

import gc

# A wide page allocates tens of thousands of objects, which reference counts alone free.
_YOUNG_OBJECTS = 50_000


def pause() -> None:
    """Nearly all that start-up allocates stays, so searching it for garbage finds little."""
    gc.disable()


def resume() -> None:
    """The objects that exist at this point are left out of later collections."""
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
    gc.enable()

"""What is wrong in a fleet.

The mirror judges each object as it stores it, and keeps the verdict with it as a `Trouble`. So an
answer reads only troubled objects. What needs the time of day, or a second object, is decided then.
"""

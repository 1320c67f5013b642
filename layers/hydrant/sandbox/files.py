"""The port of a tree of files, for the features."""

from hydrant.ports.files import Entry, Files

__all__ = ["Entry", "Files"]

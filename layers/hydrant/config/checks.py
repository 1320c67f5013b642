"""A plain check, which wakes the model only when there is news."""

from hydrant.config.sections import Section


class Check(Section, frozen=True):
    """It has one of the two."""

    url: str = ""
    command: str = ""

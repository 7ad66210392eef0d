"""What the user asked for, and the error for when that is not enough."""

from dataclasses import dataclass

from aide_tree.errors import InputError


@dataclass(frozen=True)
class Wish:
    """What the user wrote."""

    goal: str
    eval: str
    description: str


class Unsettled(InputError):
    """The files and the words leave the target or the metric open. A model may be able to tell."""

    def __init__(self, key: str, doubt: str, choices: str) -> None:
        super().__init__(f"{doubt}. Set task.{key} to one of {choices}.")
        self.key = key

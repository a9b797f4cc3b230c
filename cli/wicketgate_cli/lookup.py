"""What a family gives `wicketgate explain`, so that it can say who reaches one of the family's resources."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wicketgate.config import Config
    from wicketgate.config.grants import Grant
    from wicketgate_cli.target import Target


@dataclass(frozen=True)
class Lookup:
    label: str
    """Such as "the board team"."""
    is_covered_by: "Callable[[Grant], bool]"
    note: str = ""


Finder = Callable[["Config", "Target | None"], Lookup]
"""What `explain_options` returns if one of its options was given. With --config there is no target."""

"""Questions to a run folder. Each function takes a folder or a `Run`, and runs none of its code."""

from .causes import Chain, why
from .checking import CheckReport, check
from .comparing import Difference, diff
from .exporting import export
from .frames import contents
from .importing import import_
from .showing import follow, show, sql

#: What `check` gives.
Report = CheckReport

__all__ = [
    "Chain", "Difference", "Report", "check", "contents", "diff", "export", "follow", "import_",
    "show", "sql", "why",
]  # fmt: skip

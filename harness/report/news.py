"""What the reports call a night's changes."""

from harness.results.format import ChangeKind, NightChange
from harness.words import listed

_TITLES: dict[ChangeKind, str] = {
    "no longer known": "No longer a known failure",
    "known no longer fails": "A known failure is gone",
    "newly untestable": "Can no longer be tested",
    "tested again": "Can be tested again",
    "new baseline": "Judged differently",
}
_WAYS = {
    "first night": "Already broken",
    "in a new way": "Broken in a new way",
    "new release": "Broken in a new release too",
}


def title(change: NightChange) -> str:
    return _WAYS[change.how] if change.how else _TITLES.get(change.kind, change.kind.capitalize())


def reasons(change: NightChange) -> list[str]:
    """The causes that were found. Without one, what moved is all that is known."""
    if change.causes:
        return [f"Cause: {cause}" for cause in change.causes]
    moves = listed((f"{name} {old} → {new}" for name, old, new in change.moved), 12)
    return [f"Changed since the night before: {moves}."] if moves else []

"""The pins and states of the command line."""

import datetime
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.errors import InputError
from harness.spec import pins
from harness.spec.freeze import Freeze, read_freeze
from harness.spec.lock_selection import ExtrasAndGroups
from harness.spec.pins import AxisValue
from harness.spec.projects import Project, project_in
from harness.spec.text import locate
from harness.stages import registry


@dataclass(frozen=True)
class State:
    """One end of a bisection: pins, a freeze file or a date."""

    values: dict[str, AxisValue] = field(default_factory=dict)
    constraints: tuple[tuple[str, str], ...] = ()
    freeze: Freeze = field(default_factory=Freeze)
    as_of: datetime.date | None = None
    python: str | None = None
    projects: tuple[Project, ...] = ()
    unpinned: tuple[str, ...] = ()
    """The requirements that name no one version, as they were written."""

    def for_test(self, has_model: bool) -> "State":
        """A test's packages are resolved together, so a name alone pins nothing but a model's tool."""
        tools = {*registry.SIMPLIFIERS, *registry.RUNTIMES} if has_model else set()
        loose = {pins.required_name(text) for text in self.unpinned} - tools
        kept = {x: v for x, v in self.values.items() if x not in loose or isinstance(v, pins.Pin)}
        return replace(self, values=kept)


def read_day(text: str, flag: str) -> datetime.date:
    try:
        return datetime.date(*map(int, re.split("[-/]", text.strip(), maxsplit=2)))
    except (ValueError, TypeError):
        raise InputError(f"{flag} {text}: not a date", "write it as YYYY-MM-DD") from None


def read_state(text: str, flag: str, added: ExtrasAndGroups | None = None) -> State:
    """`added` has the extras and groups to install, if the state is a lock file."""
    if re.fullmatch(r"\d{4}[-/]\d\d?[-/]\d\d?", text.strip()):
        return State(as_of=read_day(text, flag))
    if os.path.exists(text) and not text.endswith(".whl"):
        return State(freeze=read_freeze(Path(os.path.abspath(text)), flag, added))
    state = read_pins([text], flag) if re.search("[=@]", text) else State()
    if state.constraints or not (state.values or state.python):
        hint = "give exact pins (onnxsim==0.4.28), a freeze file, or a date (2024-12-04)"
        raise InputError(f"{flag} {text}: not a pin, a date or a file that exists", hint)
    return state


def read_pins(texts: Iterable[str], flag: str) -> State:
    """Pins, comma-separated or not. A range is a constraint, unless it chooses a simplifier or a runtime."""
    values: dict[str, AxisValue] = {}
    constraints, projects, unpinned, python = [], [], [], None
    for text in (part.strip() for whole in texts for part in re.split(r",(?=\s*[A-Za-z])(?![^[]*\])", whole)):
        where = f"{flag} {text}"
        named = re.fullmatch(r"([A-Za-z0-9][\w.-]*)\s*(=image:|@|===?|=)\s*([^*,;]+)", text)
        if not named and (project := project_in(text, where)):
            projects.append(project)
            continue
        if not named:
            parsed = pins.requirement(text, where)
            unpinned.append(str(parsed))
            if parsed.specifier and parsed.name not in {*registry.SIMPLIFIERS, *registry.RUNTIMES}:
                constraints.append((str(parsed), where))
            else:
                values[parsed.name] = pins.Choice(parsed.name, str(parsed.specifier) or "latest", where)
            continue
        package = pins.package_name(named[1], where)
        if package == "python":
            python = named[3].strip()
            continue
        if named[2] == "=image:":
            value: AxisValue = pins.image_pin(package, named[3], where)
        elif named[2] == "@" and os.path.isdir(locate(pins.local_path(named[3].strip()), Path.cwd())):
            value = pins.working_tree(package, named[3], Path.cwd(), where)
        else:
            value = pins.axis_value(package, named[3], Path.cwd(), where)
        if values.setdefault(package, value) != value:
            raise InputError(f"{where}: {package} is pinned twice")
    return State(
        values, tuple(constraints), python=python, projects=tuple(projects), unpinned=tuple(unpinned)
    )

"""Call uv's resolver, and store its solution or its refusal."""

import datetime
import re
import tempfile
import threading
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from harness import files
from harness.cache import Cache
from harness.envs import lock_file
from harness.envs.interpreters import Interpreter
from harness.envs.uv import Uv
from harness.errors import MachineError, Unavailable
from harness.index.catalogue import today
from harness.once import Once
from harness.spec.pins import required_name

# uv also says "No solution found" when it could not ask the index.
_NOT_ASKED = re.compile("authentication|network was disabled|Forbidden|Unauthorized|could not be queried")
_NO_DATE = re.compile(r"([\w.]+)-\S+\.whl`? is missing an upload date")
_NO_WHEEL = re.compile(r"Wheels are required for `([\w.-]+)`")
_NOT_LISTED = re.compile(r"no versions? of ([\w.-]*\w)|([\w.-]+) was not found in the")


class Unsatisfiable(Unavailable):
    def __init__(
        self, reason: str = "", undated: tuple[str, ...] = (), without_wheels: tuple[str, ...] = ()
    ) -> None:
        super().__init__(reason)
        self.undated = undated
        self.without_wheels = without_wheels


@dataclass(frozen=True)
class Query:
    requirements: tuple[str, ...]
    constraints: tuple[str, ...]
    cutoff: datetime.date | None
    """None for all that the index has now."""
    exempt: tuple[str, ...]
    """The packages to which the cutoff does not apply."""
    preferences: tuple[str, ...] = ()
    builds: tuple[str, ...] = ()
    """The packages to build from source. All others need a wheel."""


@dataclass(frozen=True)
class Solution:
    lines: dict[str, str]
    """By package, its line of a requirements file."""
    day: str
    hashes: dict[str, list[str]] = field(default_factory=dict)
    """By package, the hashes of its wheels, where a file may be published again."""
    undated: tuple[str, ...] = ()
    """The packages of which uv passed over a wheel, because that has no date to compare with the cutoff."""
    builds: tuple[str, ...] = ()


def forget_solutions(cache: Cache, error: str) -> None:
    """Remove the stored solutions that have a hash which uv's error names."""
    named = re.findall(r"\w+:[0-9a-f]{32,}", error)
    for path in cache.folder("resolutions").glob("*.json"):
        hashes = (files.read_record(path) or {}).get("hashes", {})
        if any(x in found for x in named for found in hashes.values()):
            path.unlink(missing_ok=True)


class Compiler:
    def __init__(self, uv: Uv, cache: Cache, scratch: Path, refresh: bool) -> None:
        self._uv = uv
        self._folder = cache.folder("resolutions")
        self._scratch = scratch
        self._refresh = refresh
        self._solutions: Once[Solution] = Once()
        self._refreshed: set[str] = set()
        """The packages whose pages uv has fetched anew during this job."""
        self._slots = threading.Semaphore(4)

    def ask(self, query: Query, interpreter: Interpreter) -> Solution:
        return self._solutions.get((query, interpreter), lambda: self._solve(query, interpreter))

    def _solve(self, query: Query, interpreter: Interpreter) -> Solution:
        asked = {name: x for name, x in asdict(query).items() if x or name != "builds"}
        key = files.digest([asked, interpreter.version, interpreter.platform, self._uv.index.identity])
        path = self._folder / f"{key[:32]}.json"
        record = files.read_record(path)
        if record is None or not (self._uv.offline or self._still_true(query, record)):
            record = self._ask_again(query, interpreter, record)
            files.write_record(path, record)
        undated = tuple(record.get("undated", ()))
        if "refusal" in record:
            raise Unsatisfiable(record["refusal"], undated, tuple(record.get("without_wheels", ())))
        hashes = {} if self._uv.index.files_never_change else record.get("hashes", {})
        return Solution(record["lines"], str(query.cutoff or record["day"]), hashes, undated, query.builds)

    def _still_true(self, query: Query, record: dict[str, Any]) -> bool:
        """A solution about a day that is over stays true if no file can change. Any other lasts the day."""
        if query.cutoff and "lines" in record and self._uv.index.files_never_change:
            return True
        # The first release stored neither hashes nor what has no date.
        return record["day"] == str(today()) and not self._refresh and "undated" in record

    def _ask_again(
        self, query: Query, interpreter: Interpreter, stored: dict[str, Any] | None
    ) -> dict[str, Any]:
        recheck = bool(stored and query.cutoff and "lines" in stored)
        try:
            with self._slots:
                return {"day": str(today()), **self._compile(query, interpreter, recheck)}
        except MachineError:
            if stored and recheck and not self._refresh:  # Only a nightly has to notice a new wheel.
                return stored
            raise

    def _compile(self, query: Query, interpreter: Interpreter, recheck: bool) -> dict[str, object]:
        arguments = ["pip", "compile", "wanted.in", "--constraints=pins.txt", "--output-file=pylock.toml"]
        arguments += ["--no-header", "--only-binary=:all:", f"--python={interpreter.path}"]
        if query.cutoff:
            arguments.append(f"--exclude-newer={query.cutoff + datetime.timedelta(days=1)}T00:00:00Z")
            arguments += [f"--exclude-newer-package={name}=false" for name in query.exempt]
        # uv's own copy of the index may be minutes old: too old for today's releases, or to trust a refusal.
        recent = recheck or query.cutoff is None or query.cutoff >= today() - datetime.timedelta(days=1)
        names = set(map(required_name, query.requirements))
        is_fresh = self._uv.offline or names <= self._refreshed
        tries = [[]] if is_fresh else [["--refresh"]] if recent else [[], ["--refresh"]]
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            folder = Path(name)
            for filename, lines in (("wanted.in", query.requirements), ("pins.txt", query.constraints)):
                (folder / filename).write_text("\n".join(lines), encoding="utf-8")
            lock_file.write_preferences(folder / "pylock.toml", query.preferences)
            for extra in tries:
                reply = self._uv.run(*arguments, *extra, cwd=folder, builds=query.builds)
                self._refreshed |= names if extra and reply.succeeded else set()
                undated = sorted(set(map(canonicalize_name, _NO_DATE.findall(reply.warnings))))
                if reply.succeeded:
                    asked = *query.requirements, *query.constraints
                    locked, hashes = lock_file.read(folder / "pylock.toml", asked)
                    return {"lines": locked, "hashes": hashes, "undated": undated}
                if "No solution found" not in reply.output:
                    break
        refusal = self._refusal(query, reply.output)
        return {"refusal": refusal, "undated": undated, "without_wheels": _NO_WHEEL.findall(reply.output)}

    def _refusal(self, query: Query, output: str) -> str:
        """uv's reason, if it is about the packages. Raises `MachineError` if not."""
        if re.search(r"Failed to read `\S+ @ file:|invalid package format", output):
            raise Unsatisfiable(output)  # It is not stored, since the server may have sent a login page.
        if "No solution found" not in output or _NOT_ASKED.search(output) or self._uv.offline:
            hint = "run once without --offline" if self._uv.offline else "check the network and the index"
            raise MachineError(f"uv could not resolve {' '.join(query.requirements)}: {output}", hint)
        for names in set(_NOT_LISTED.findall(output)):  # uv takes a login page for a list without releases.
            from harness.index import listing

            listing.fetch(canonicalize_name("".join(names)), self._uv.index)
        return re.sub(r"^.*?dependencies\W+(cause: )?| hint: .*", "", output)

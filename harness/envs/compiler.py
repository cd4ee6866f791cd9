"""One call of uv's resolver, with its answer stored."""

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

# uv also says "No solution found" when it could not ask the index.
_NOT_ASKED = re.compile("authentication|network was disabled|Forbidden|Unauthorized|could not be queried")
_NO_DATE = re.compile(r"([\w.]+)-\S+\.whl`? is missing an upload date")


class Unsatisfiable(Unavailable):
    def __init__(self, reason: str = "", undated: tuple[str, ...] = ()) -> None:
        super().__init__(reason)
        self.undated = undated


@dataclass(frozen=True)
class Question:
    requirements: tuple[str, ...]
    constraints: tuple[str, ...]
    cutoff: datetime.date | None
    """None for all that the index has now."""
    exempt: tuple[str, ...]
    preferences: tuple[str, ...] = ()


@dataclass(frozen=True)
class Answer:
    lines: dict[str, str]
    """By package, its line of a requirements file."""
    day: str
    hashes: dict[str, list[str]] = field(default_factory=dict)
    """By package, the hashes of its wheels, where a file may be published again."""
    undated: tuple[str, ...] = ()
    """The packages of which uv passed over a wheel, because that has no date to compare with the cutoff."""


def forget_answers(cache: Cache, error: str) -> None:
    """Remove the stored answers that have a hash which uv's error names."""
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
        self._answers: Once[Answer] = Once()
        self._slots = threading.Semaphore(4)

    def ask(self, question: Question, interpreter: Interpreter) -> Answer:
        return self._answers.get((question, interpreter), lambda: self._answer(question, interpreter))

    def _answer(self, question: Question, interpreter: Interpreter) -> Answer:
        key = files.digest(
            [asdict(question), interpreter.version, interpreter.platform, self._uv.index.identity]
        )
        path = self._folder / f"{key[:32]}.json"
        record = files.read_record(path)
        if record is None or not (self._uv.offline or self._still_true(question, record)):
            record = self._ask_again(question, interpreter, record)
            files.write_record(path, record)
        undated = tuple(record.get("undated", ()))
        if "refusal" in record:
            raise Unsatisfiable(record["refusal"], undated)
        hashes = {} if self._uv.index.files_never_change else record.get("hashes", {})
        return Answer(record["lines"], str(question.cutoff or record["day"]), hashes, undated)

    def _still_true(self, question: Question, record: dict[str, Any]) -> bool:
        """An answer about a day that is over stays true if no file can change. Any other lasts the day."""
        if question.cutoff and "lines" in record and self._uv.index.files_never_change:
            return True
        # The first release stored neither hashes nor what has no date.
        return record["day"] == str(today()) and not self._refresh and "undated" in record

    def _ask_again(
        self, question: Question, interpreter: Interpreter, stored: dict[str, Any] | None
    ) -> dict[str, Any]:
        recheck = bool(stored and question.cutoff and "lines" in stored)
        try:
            with self._slots:
                return {"day": str(today()), **self._compile(question, interpreter, recheck)}
        except MachineError:
            if stored and recheck and not self._refresh:  # Only a nightly must know of news.
                return stored
            raise

    def _compile(self, question: Question, interpreter: Interpreter, recheck: bool) -> dict[str, object]:
        arguments = ["pip", "compile", "wanted.in", "--constraints=pins.txt", "--output-file=pylock.toml"]
        arguments += ["--no-header", "--only-binary=:all:", f"--python={interpreter.path}"]
        if question.cutoff:
            arguments.append(f"--exclude-newer={question.cutoff + datetime.timedelta(days=1)}T00:00:00Z")
            arguments += [f"--exclude-newer-package={name}=false" for name in question.exempt]
        # uv's own copy of the index may be minutes old: too old for today's news, or for a refusal.
        recent = recheck or question.cutoff is None or question.cutoff >= today() - datetime.timedelta(days=1)
        tries = [[]] if self._uv.offline else [["--refresh"]] if recent else [[], ["--refresh"]]
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            folder = Path(name)
            for filename, lines in (("wanted.in", question.requirements), ("pins.txt", question.constraints)):
                (folder / filename).write_text("\n".join(lines), encoding="utf-8")
            lock_file.write_preferences(folder / "pylock.toml", question.preferences)
            for extra in tries:
                reply = self._uv.run(*arguments, *extra, cwd=folder)
                undated = sorted(set(map(canonicalize_name, _NO_DATE.findall(reply.warnings))))
                if reply.succeeded:
                    asked = *question.requirements, *question.constraints
                    locked, hashes = lock_file.read(folder / "pylock.toml", asked)
                    return {"lines": locked, "hashes": hashes, "undated": undated}
                if "No solution found" not in reply.output:
                    break
        return {"refusal": self._refusal(question, reply.output), "undated": undated}

    def _refusal(self, question: Question, output: str) -> str:
        """uv's reason, if it is about the packages. Raises `MachineError` if not."""
        if re.search(r"Failed to read `\S+ @ file:|invalid package format", output):
            return output
        if "No solution found" not in output or _NOT_ASKED.search(output) or self._uv.offline:
            hint = "run once without --offline" if self._uv.offline else "check the network and the index"
            raise MachineError(f"uv could not resolve {' '.join(question.requirements)}: {output}", hint)
        return re.sub(r"^.*?dependencies\W+(cause: )?| hint: .*", "", output)

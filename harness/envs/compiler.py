"""One call of uv's resolver, with its answer stored."""

import datetime
import re
import tempfile
import threading
from dataclasses import asdict, dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from harness import files
from harness.cache import Cache
from harness.envs.interpreters import Interpreter
from harness.envs.uv import Uv
from harness.errors import MachineError, Unavailable
from harness.index.catalogue import today
from harness.once import Once

# uv also says "No solution found" when it could not ask the index.
_NOT_ASKED = re.compile("authentication|network was disabled|Forbidden|Unauthorized|could not be queried")


class Unsatisfiable(Unavailable):
    pass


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
        # An answer about a day that is over stays true. One about today, or a refusal, lasts the day.
        lasting = record and question.cutoff and "lines" in record
        current = record and record["day"] == str(today()) and not self._refresh
        if record is None or not (lasting or current or self._uv.offline):
            with self._slots:
                record = {"day": str(today()), **self._compile(question, interpreter)}
            files.write_record(path, record)
        if "refusal" in record:
            raise Unsatisfiable(record["refusal"])
        return Answer(record["lines"], str(question.cutoff or record["day"]))

    def _compile(self, question: Question, interpreter: Interpreter) -> dict[str, object]:
        arguments = ["pip", "compile", "wanted.in", "--constraints=pins.txt", "--output-file=lock.txt"]
        arguments += ["--quiet", "--no-header", "--no-annotate", "--only-binary=:all:"]
        arguments += [f"--python={interpreter.path}"]
        if question.cutoff:
            arguments.append(f"--exclude-newer={question.cutoff + datetime.timedelta(days=1)}T00:00:00Z")
            arguments += [f"--exclude-newer-package={name}=false" for name in question.exempt]
        # uv's own copy of the index may be minutes old: too old for today's news, or for a refusal.
        recent = question.cutoff is None or question.cutoff >= today() - datetime.timedelta(days=1)
        tries = [[]] if self._uv.offline else [["--refresh"]] if recent else [[], ["--refresh"]]
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            folder = Path(name)
            contents = {"wanted.in": question.requirements, "pins.txt": question.constraints}
            for filename, lines in (contents | {"lock.txt": question.preferences}).items():
                (folder / filename).write_text("\n".join(lines), encoding="utf-8")
            for extra in tries:
                succeeded, output = self._uv.run(*arguments, *extra, cwd=folder)
                if succeeded:
                    locked = (folder / "lock.txt").read_text(encoding="utf-8").splitlines()
                    return {
                        "lines": {canonicalize_name(re.split("[ =]", x)[0]): x for x in locked if x.strip()}
                    }
                if "No solution found" not in output:
                    break
        if re.search(r"Failed to read `\S+ @ file:|invalid package format", output):
            return {"refusal": output}
        if "No solution found" not in output or _NOT_ASKED.search(output) or self._uv.offline:
            hint = "run once without --offline" if self._uv.offline else "check the network and the index"
            raise MachineError(f"uv could not resolve {' '.join(question.requirements)}: {output}", hint)
        return {"refusal": re.sub(r"^.*?dependencies\W+(cause: )?| hint: .*", "", output)}

"""Resolve as of a day although some wheels have no upload date, for which uv would drop them."""

from collections.abc import Callable
from dataclasses import replace

from harness.envs.compiler import Answer, Question, Unsatisfiable


def resolve(
    question: Question, ask: Callable[[Question], Answer], has_dates: Callable[[str], bool]
) -> Answer:
    """The answer's `undated` names the packages whose versions were chosen without regard to the day."""
    ignored: set[str] = set()
    while True:
        try:
            answer = ask(question)
        except Unsatisfiable as refusal:
            new = set(refusal.undated) - set(question.exempt)
            if not new:
                raise
            freed = {name for name in new if not has_dates(name)} or new
        else:
            new = set(answer.undated) - set(question.exempt)
            if not new:
                return replace(answer, undated=tuple(sorted(ignored & answer.lines.keys())))
            # uv may have taken an older release of some package only to do without these.
            freed = {name for name in new if not has_dates(name)}
            if not freed:
                # Another index has these with dates, which chose their versions. The installer knows no
                # dates, so the wheels of those versions must be chosen without them too.
                chosen = (answer.lines[name] for name in sorted(new & answer.lines.keys()))
                question = replace(question, constraints=(*question.constraints, *chosen))
        ignored |= freed
        question = replace(question, exempt=tuple(sorted({*question.exempt, *(freed or new)})))

"""The stretches of lines in which two builds differ. A chosen one is as the other build has it."""

import ast
import contextlib
import difflib
import itertools
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.parts.files import Contents, Wheel
from harness.plan.cells import Cell

_LINES_COMPARED_EXACTLY = 5000


@dataclass(frozen=True)
class Definition:
    name: str
    """With its class, as in Matcher.rewrite."""
    lines: range
    code: str
    """Its syntax without the docstring, so that a change of comments or layout is none."""


@dataclass(frozen=True)
class Hunk:
    file: str
    ours: range | None
    """The lines of the base. None if the whole file has to go, come or change at once."""
    theirs: range
    functions: tuple[str, ...] = ()


HunkGroup = tuple[Hunk, ...]


def parsed(content: bytes | None) -> ast.Module | None:
    with warnings.catch_warnings(), contextlib.suppress(SyntaxError, ValueError, RecursionError):
        warnings.simplefilter("ignore")
        return ast.parse(content or b"")
    return None


def functions_in(content: bytes | None) -> list[Definition]:
    """A function inside another counts as a part of that one."""

    def inside(node: ast.AST, prefix: str) -> Iterator[Definition]:
        for child in (x for x in ast.iter_child_nodes(node) if not isinstance(x, ast.expr)):
            if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
                body = child.body[1:] if ast.get_docstring(child) else child.body
                first = min(x.lineno for x in (child, *child.decorator_list))
                code = "".join(map(ast.dump, (*child.decorator_list, child.args, *body)))
                yield Definition(prefix + child.name, range(first - 1, child.end_lineno or first), code)
            else:
                yield from inside(
                    child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix
                )

    tree = parsed(content)
    return list(inside(tree, "")) if tree else []


def changed_functions(name: str, ours: bytes | None, theirs: bytes | None) -> set[str]:
    sides = ({(x.name, x.code) for x in functions_in(content)} for content in (ours, theirs))
    return {function for function, _ in next(sides) ^ next(sides)} if name.endswith(".py") else set()


def hunks_of(name: str, ours: bytes | None, theirs: bytes | None) -> list[Hunk]:
    if ours is None or theirs is None or b"\0" in ours + theirs:
        return [Hunk(name, None, range(0))]
    lines = ours.splitlines(keepends=True), theirs.splitlines(keepends=True)
    functions = [functions_in(x) if name.endswith(".py") else [] for x in (ours, theirs)]
    matcher = difflib.SequenceMatcher(None, *lines, autojunk=len(lines[1]) > _LINES_COMPARED_EXACTLY)
    found = []
    changed = ((range(*x[1:3]), range(*x[3:])) for x in matcher.get_opcodes() if x[0] != "equal")
    for spans in (piece for whole in changed for piece in _by_function(*whole, functions[1])):
        touched = (
            x.name
            for span, side in zip(spans, functions, strict=True)
            for x in side
            if max(span.start, x.lines.start) < min(span.stop, x.lines.stop)
        )
        found.append(Hunk(name, *spans, tuple(dict.fromkeys(touched))))
    return found


def _by_function(ours: range, theirs: range, defined: Sequence[Definition]) -> Iterator[tuple[range, range]]:
    """Where the other build has several whole functions in a row, each is a piece of its own."""
    starts = [x.lines.start for x in defined if theirs.start <= x.lines.start and x.lines.stop <= theirs.stop]
    for start, stop in itertools.pairwise([theirs.start, *starts[1:], theirs.stop]):
        yield (ours if start == theirs.start else range(ours.stop, ours.stop)), range(start, stop)


def definitions_of(name: str, ours: bytes | None, theirs: bytes | None) -> list[Hunk]:
    """One for each whole function that differs, or that only one build has."""
    if not name.endswith(".py") or ours is None or theirs is None:
        return []
    own, others = ({x.name: x for x in functions_in(content)} for content in (ours, theirs))
    last_of_class = {key.rpartition(".")[0]: x.lines.stop for key, x in own.items()}
    found = [
        Hunk(name, x.lines, others[key].lines if key in others else range(0), (key,))
        for key, x in own.items()
        if key not in others or x.code != others[key].code
    ]
    for key in (key for key in others if key not in own):
        if end := last_of_class.get(key.rpartition(".")[0]):
            found.append(Hunk(name, range(end, end), others[key].lines, (key,)))
    return found


@dataclass(frozen=True)
class Hunks:
    base: Wheel
    other: Wheel
    items: Sequence[HunkGroup]

    def cell(self, chosen: Sequence[HunkGroup]) -> Cell | None:
        """None if the mixture is no Python, although both files are."""
        contents = self.contents([hunk for group in chosen for hunk in group])
        for name in (x for x in contents if x.endswith(".py") and not parsed(contents[x])):
            if parsed(self.base.read(name)) and parsed(self.other.read(name)):
                return None
        return self.base.cell(contents)

    def contents(self, hunks: Sequence[Hunk]) -> Contents:
        return {
            name: self._mixed(name, [x for x in hunks if x.file == name])
            for name in dict.fromkeys(x.file for x in hunks)
        }

    def _mixed(self, name: str, hunks: Sequence[Hunk]) -> bytes | None:
        spans = [(x.ours, x.theirs) for x in hunks if x.ours is not None]
        if not spans:
            return self.other.read(name)
        lines, others = ((x.read(name) or b"").splitlines(keepends=True) for x in (self.base, self.other))
        for ours, theirs in sorted(spans, key=lambda span: (-span[0].start, -span[1].start)):
            lines[ours.start : ours.stop] = others[theirs.start : theirs.stop]
        return b"".join(lines)

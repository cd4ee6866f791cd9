"""Read what a recipe declares, without running it: its imports exist only in its environment."""

import ast
import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import InputError, nearest
from harness.spec import pins, shipped
from harness.spec.text import existing_file

_LARGEST_PACKAGE_FILE = 16 << 20  # Anything larger is a checkpoint or data, for FILE_OPTIONS.
_DECLARATIONS: dict[str, type | tuple[type, ...]] = {
    "REQUIREMENTS": (list, tuple),
    "EXCLUDES": (list, tuple),
    "AS_OF": str,
    "MEMORY_GB": (int, float),
    "OPTIONS": dict,
    "FILE_OPTIONS": (list, tuple),
    "MODELS": dict,
    "WRITES_MANY": bool,
}


@dataclass(frozen=True)
class Recipe:
    name: str
    sources: tuple[Path, ...]
    """The recipe's file, then the files and the packages beside it that it imports."""
    requirements: tuple[str, ...]
    excludes: tuple[str, ...]
    as_of: datetime.date | None
    memory_gb: float
    options: dict[str, Any]
    file_options: tuple[str, ...]
    writes_many: bool = False
    """Whether `export` gets a folder, and writes one folder for each model in it."""


def find_recipe(name: str, folder: Path, where: str) -> Recipe:
    """The recipe of a model's name or a file's path. One in `folder` hides a shipped one."""
    if name.endswith(".py"):
        path = existing_file(name, folder, where)
        offered = _read(path)
        if len(offered) > 1:
            hint = "name one of them, and keep the file beside the matrix: " + ", ".join(offered)
            raise InputError(f"{where}: {name} holds several models", hint)
        return next(iter(offered.values()))
    known: list[str] = []
    for path in [*sorted(folder.glob("*.py")), *sorted(shipped.RECIPES.glob("[!_]*.py"))]:
        # Most Python files in a user's folder are no recipes, and need not even parse.
        if path.stem == name or _mentions(path, name) or path.parent == shipped.RECIPES:
            offered = _read(path)
            if name in offered:
                return offered[name]
            known += offered
    known += [path.stem for path in folder.glob("*.py") if b"def export" in path.read_bytes()]
    raise InputError(f"{where}: unknown model {name!r}", nearest(name, known))


def read_copy(path: Path, name: str) -> Recipe | None:
    """From a recipe's file as it once was."""
    return _read(path).get(name) if path.exists() else None


def read_transform(path: Path) -> Recipe:
    """The user's own transform declares its requirements and its options as a recipe does."""
    return next(iter(_read(path, "transform(source, target, **options)").values()))


def _mentions(path: Path, name: str) -> bool:
    source = path.read_bytes() if path.is_file() else b""
    return all(word.encode() in source for word in ("MODELS", "def export", name))


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError) as error:
        cause = getattr(error, "msg", error)
        raise InputError(f"{path}:{getattr(error, 'lineno', None) or 1}: broken Python: {cause}") from None


def _read(path: Path, function: str = "export(path, **options)") -> dict[str, Recipe]:
    tree = _parse(path)
    if not any(
        isinstance(node, ast.FunctionDef) and node.name == function.partition("(")[0] for node in tree.body
    ):
        raise InputError(f"{path}:1: the file must define {function}", "see docs/recipes.md")
    values: dict[str, Any] = {}
    for name, node in _assignments(tree):
        where = f"{path}:{node.lineno}"
        try:
            value = ast.literal_eval(node)
            if not isinstance(value, _DECLARATIONS[name]):
                raise TypeError("it has the wrong type")
            if name == "AS_OF":
                value = datetime.date.fromisoformat(value)  # type: ignore[arg-type]
            elif name == "REQUIREMENTS":
                value = [_requirement(str(text), where) for text in value]  # type: ignore[attr-defined]
            elif name == "MODELS":
                value = {model: dict(options) for model, options in value.items()}  # type: ignore[attr-defined]
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{where}: {name} must be a plain literal: {error}", "see docs/recipes.md"
            ) from None
        values[name] = value
    sources = _sources(path)
    return {
        model: Recipe(
            model,
            sources,
            tuple(values.get("REQUIREMENTS", ())),
            tuple(pins.package_name(str(name), str(path)) for name in values.get("EXCLUDES", ())),
            values.get("AS_OF"),
            values.get("MEMORY_GB", 2),
            {**values.get("OPTIONS", {}), **options},
            tuple(values.get("FILE_OPTIONS", ())),
            values.get("WRITES_MANY", False),
        )
        for model, options in (values.get("MODELS") or {path.stem: {}}).items()
    }


def _requirement(text: str, where: str) -> str:
    parsed = pins.requirement(text, where)
    if parsed.url:  # Here it would count by its address, and a rebuilt wheel would keep its old outcomes.
        hint = f"require {parsed.name} by name, and give its wheel under `packages`"
        raise InputError(f"{where}: a recipe's requirement cannot be a URL", hint)
    return str(parsed)


def _assignments(tree: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name) and target.id in _DECLARATIONS:
                yield target.id, node.value


def _sources(recipe: Path) -> tuple[Path, ...]:
    found = {recipe: None}
    waiting = [recipe]
    for source in waiting:
        try:
            names = _imported(source)
        except InputError:  # A package may have files that this Python cannot read, and that are never run.
            if source.parent == recipe.parent:
                raise
            continue
        for path in (path for name in names for path in _beside(recipe.parent, name) if path not in found):
            found[path] = None
            waiting += [path] if path.suffix == ".py" else []
    return tuple(found)


def _imported(path: Path) -> list[str]:
    names = set()
    for node in ast.walk(_parse(path)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return sorted(names)


def _beside(folder: Path, module: str) -> list[Path]:
    """The files in `folder` that importing the module may read: one file, or all of its package."""
    parts = module.split(".")
    package, file = folder / parts[0], folder / f"{parts[0]}.py"
    if file.is_file() and not (package / "__init__.py").is_file():
        return [file]
    # A folder without __init__.py counts only if the module is in it: `onnx/` may just hold models.
    ends = [folder.joinpath(*parts[:length]) for length in range(1, len(parts) + 1)]
    if not any((end / "__init__.py").is_file() or end.with_suffix(".py").is_file() for end in ends):
        return []
    return [
        path
        for path in sorted(package.rglob("*"))
        if not any(part.startswith(".") or part == "__pycache__" for part in path.relative_to(package).parts)
        and path.is_file()
        and path.stat().st_size <= _LARGEST_PACKAGE_FILE
    ]

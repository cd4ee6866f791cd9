"""Give a stage its environment: one that uv builds, the user's own, or a container image."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from harness import files
from harness.cache import Cache
from harness.envs import existing
from harness.envs.base import Environment, Say
from harness.envs.compiler import Compiler
from harness.envs.interpreters import Interpreters
from harness.envs.patched import PatchedEnvironment
from harness.envs.resolver import Resolver
from harness.envs.uv import Uv
from harness.envs.virtual import VirtualEnvironment
from harness.envs.wheels import Wheels
from harness.errors import Unavailable
from harness.index.catalogue import Index
from harness.once import Once
from harness.results.format import EnvironmentInfo
from harness.spec import pins
from harness.spec.overlay import Overlay
from harness.spec.setup import Needs
from harness.words import listed


@dataclass(frozen=True)
class Provided:
    environment: Environment
    as_of: str | None = None
    notes: tuple[str, ...] = ()


class Provider:
    """Resolves, and builds nothing: an environment is built when a step first has to run in it."""

    def __init__(
        self, uv: Uv, index: Index, cache: Cache, scratch: Path, compiler: Compiler, fetch: bool, say: Say
    ) -> None:
        """`fetch` allows an interpreter or an image to be downloaded."""
        self._uv = uv
        self._cache = cache
        self._scratch = scratch
        self._fetch = fetch
        self._say = say
        self._resolver = Resolver(index, compiler, Wheels(uv, cache))
        self._made: Once[Environment] = Once()
        self._in_use: dict[tuple[str, str], PatchedEnvironment] = {}
        self.interpreters = Interpreters(uv, cache)

    def own(self) -> Provided:
        return Provided(self._made.get("own", existing.own_environment))

    def existing(self, python: str) -> Environment:
        return self._made.get(python, lambda: existing.users_environment(python, self._scratch))

    def provide(self, needs: Needs) -> Provided:
        """Raises `Unavailable` with the reason and the cure."""
        if needs.image:
            name = needs.image.image
            return Provided(self._made.get((name, needs.gpu), lambda: self._image(name, needs.gpu)))
        if needs.interpreter:
            return Provided(self._users_own(needs))
        if overlay := needs.overlay:
            return self._patched(self.provide(replace(needs, overlay=None)), overlay)
        interpreter = self.interpreters.obtain(needs.python, download=self._fetch)
        resolution = self._resolver.resolve(needs, interpreter)

        def make() -> Environment:
            info = EnvironmentInfo(
                kind="uv",
                python=interpreter.version,
                platform=interpreter.platform,
                packages=resolution.packages,
            )
            # A wheel counts by its hash and name, wherever the cache lies.
            portable = [re.sub(r"file:.*/(?=[0-9a-f]{64}/)", "", line) for line in resolution.lines]
            # Two indexes may serve other builds under one name and number, but not under one hash.
            index = [] if all("--hash=" in line for line in portable) else self._uv.index.identity
            identity = files.digest([interpreter.version, interpreter.platform, portable, index])[:16]
            roots = sorted(map(pins.required_name, needs.requirements), key=lambda x: x == "numpy")
            # A probe differs from the others in its firm pins, of which its own come last.
            roots = list(
                dict.fromkeys([*(pin.package for pin in needs.pins[::-1] if needs.preferred), *roots])
            )
            named = [f"{x} {resolution.packages[x]}" for x in roots if x in resolution.packages]
            title = listed(named, 4) or f"Python {interpreter.version}"
            return VirtualEnvironment(
                identity, info, resolution.lines, title, interpreter, self._uv, self._cache, resolution.builds
            )

        return Provided(
            self._made.get((interpreter, resolution.lines), make), resolution.as_of, resolution.notes
        )

    def _patched(self, provided: Provided, overlay: Overlay) -> Provided:
        base = provided.environment
        if (
            not isinstance(base, VirtualEnvironment)
            or base.info.packages.get(overlay.package) != overlay.label
        ):
            return provided
        patched = self._in_use.setdefault((base.id, overlay.digest), PatchedEnvironment.of(base, overlay))
        return replace(provided, environment=patched)

    def remove_patched(self) -> None:
        """Call it when no step is running."""
        while self._in_use:
            self._in_use.popitem()[1].remove()

    def _image(self, name: str, gpu: bool) -> Environment:
        from harness.envs import containers

        pull = self._fetch and not self._uv.offline
        return containers.open_image(name, gpu, self._cache, self._scratch, pull, self._say)

    def _users_own(self, needs: Needs) -> Environment:
        environment = self.existing(needs.interpreter)
        for pin in needs.pins:
            installed = environment.info.packages.get(pin.package)
            if installed and not pins.fulfils(installed, pin.label):
                raise Unavailable(
                    f"{needs.interpreter} has {pin.package} {installed}, not {pin.label}, and is never "
                    "changed; vary it in a clean copy, made with `freeze_of`"
                )
        return environment

"""Search along one package's releases, with everything else held."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from harness.analysis import bisection, lines
from harness.analysis.bisection import OK, Verdict
from harness.analysis.lines import Boundary
from harness.jobs import assembly
from harness.jobs.bench import Bench, Measured
from harness.plan.cells import Cell
from harness.results.format import CellResult, ReleasePoint
from harness.spec.pins import Pin, label_order
from harness.spec.releases import Release


@dataclass
class Line:
    """A package's releases in order, and what has been measured on them."""

    bench: Bench
    package: str
    python: str
    cell_at: Callable[[Pin], Cell]
    pins: dict[str, Pin]
    """By label, those that may be tried."""
    releases: dict[str, str | None]
    listing: dict[str, Release]
    measured: dict[str, Measured] = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)
    ends: tuple[str, str] = ("", "")
    """The good and the bad release that the search began with."""

    @classmethod
    def of(
        cls,
        bench: Bench,
        package: str,
        named: Sequence[Pin],
        cell_at: Callable[[Pin], Cell],
        horizon: datetime.date | None,
    ) -> "Line":
        """`named` has the two ends; on an axis of images it has all of them, in order."""
        python, pins = cell_at(named[0]).setup.python, {pin.label: pin for pin in named}
        if package == "python":
            low, high = sorted(int(label.split(".")[1]) for label in pins)
            pins |= {f"3.{x}": Pin(package, f"3.{x}") for x in range(low + 1, high)}
            return cls(
                bench,
                package,
                python,
                cell_at,
                pins,
                dict.fromkeys(sorted(pins, key=lambda x: label_order(x) or ())),
                {},
            )
        listing = {}
        if not any(pin.image for pin in named):
            listing = {
                x.version: x
                for x in bench.engine.index.releases(package, horizon)
                if x.existed(horizon) or x.version in pins
            }
        releases = {
            x: day
            for x, day in assembly.releases_of(bench.engine, package, pins).items()
            if x in listing or x in pins
        }
        pins |= {x: Pin(package, x) for x in releases if x not in pins and listing[x].regular}
        return cls(bench, package, python, cell_at, pins, releases, listing)

    @property
    def labels(self) -> list[str]:
        return [label for label in self.releases if label in self.pins]

    def installable(self, label: str) -> bool:
        return label not in self.listing or self.listing[label].runs_on(self.python)

    def measure(self, labels: Sequence[str], aside: bool = False) -> list[CellResult]:
        found = self.bench.measure_all([self.cell_at(self.pins[label]) for label in labels], aside)
        self.measured.update(zip(labels, found, strict=True))
        return [x.result for x in found]

    def narrow(self, good: str, bad: str, aside: bool = False) -> None:
        """Both ends have been measured; `good` may be the newer."""
        ends = self.labels.index(good), self.labels.index(bad)
        path = self.labels[min(ends) : max(ends) + 1][:: 1 if ends[0] < ends[1] else -1]
        path = [label for label in path if self.installable(label) or label in self.measured]
        self._recall(path, aside)
        known = {
            at: _verdict(self.measured[label].result)
            for at, label in enumerate(path)
            if label in self.measured
        }

        def probe(chosen: Sequence[int]) -> list[Verdict]:
            return [_verdict(result) for result in self.measure([path[at] for at in chosen], aside)]

        def progress(gap: Sequence[int]) -> None:
            span = " to ".join(dict.fromkeys((path[gap[0]], path[gap[-1]])))
            self.bench.engine.say(
                f"{self.package}: {span} left, about {bisection.probes_left(gap)} probes to go"
            )

        bisection.narrow(known, probe, self.bench.engine.settings.jobs, self._expected(path, known), progress)

    def _recall(self, path: list[str], aside: bool) -> None:
        engine = self.bench.engine
        self.measure(
            [x for x in path if x not in self.measured and engine.recall(self.cell_at(self.pins[x]))], aside
        )

    def _expected(self, path: list[str], known: dict[int, Verdict]) -> list[int]:
        """Where a matrix saw the status change.

        Its unpinned packages were not held, so that is only a lead.
        """
        seen = {at: verdict == OK for at, verdict in known.items() if verdict}
        for at, label in enumerate(path):
            cell = self.cell_at(self.pins[label])
            unheld = cell.with_setup(holds=tuple(hold for hold in cell.setup.holds if hold.firm))
            if at not in known and (result := self.bench.engine.recall(unheld)):
                seen[at] = result.status == "OK"
        last_good = max(at for at, passed in seen.items() if passed)
        return [last_good, min(at for at in seen if at > last_good)]

    def under(self, python: str, cell_at: Callable[[Pin], Cell]) -> "Line":
        return replace(self, python=python, cell_at=cell_at, measured={})

    def boundaries(self) -> list[Boundary]:
        return lines.boundaries(
            [(label, self.measured[label].result) for label in self.labels if label in self.measured]
        )

    def picture(self, signature: str | None) -> list[ReleasePoint]:
        """From the oldest release that was tried to the newest that exists."""
        order = {
            label: number
            for number, label in enumerate(
                sorted(
                    self.measured, key=lambda x: -1 if x == self.ends[0] else self.measured[x].result.position
                ),
                1,
            )
        }
        labels = list(self.releases)
        points = []
        for label in labels[min(map(labels.index, self.measured)) :]:
            point: dict[str, object] = {"state": "not tried", "note": "" if label in self.pins else "yanked"}
            if label in self.measured:
                result = self.measured[label].result
                state = {"N/A": "untestable", "NG": "NG" if result.signature == signature else "other"}.get(
                    result.status, "OK"
                )
                point = {"state": state, "order": order[label], "cell": result.id}
            elif not self.installable(label):
                point = {
                    "state": "untestable",
                    "note": "; ".join(
                        filter(None, [f"no wheel for Python {self.python}", self.remarks.get(label)])
                    ),
                }
            points.append(
                ReleasePoint.model_validate({"version": label, "date": self.releases[label], **point})
            )
        return points


def _verdict(result: CellResult) -> Verdict:
    return OK if result.status == "OK" else result.signature

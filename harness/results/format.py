"""What `results.json` holds. Reports are drawn from this alone."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from harness.words import listed

FORMAT = 1
Status = Literal["OK", "NG", "N/A"]
ReleaseState = Literal["OK", "NG", "other", "untestable", "not tried"]
SuspectVerdict = Literal["culprit", "cleared", "undecided", "not used"]
ChangeKind = Literal[
    "newly broken", "no longer known", "fixed", "still broken", "newly untestable", "tested again",
    "known no longer fails", "reference changed", "new baseline",
]  # fmt: skip
How = Literal["first night", "in a new way", "new release"]
GateState = Literal["lost", "not measured", "known", "flaky", "old failure"]
WayOutReason = Literal["fix", "cure", "back"]
SideAtFault = Literal["producer", "consumer"]
Kind = Literal["introduced", "fixed", "together", "ambiguous", "never_worked", "flaky", "suspected"]

IMPORT, WRONG_NUMPY = CANNOT_IMPORT = "import", "numpy"
"""The kinds of a stage that is N/A because a package does not import."""
UNDECIDED = "undecided"
"""The kind of a benchmark that is N/A because of the noise."""
NO_TESTS = "no tests"
"""The kind of a test stage that is N/A because pytest left out every test."""
LEFT_OUT = "LeftOut"
"""The kind of a test that is NG because it passed before, and is now skipped, xfailed or not collected."""
CHANGED_OUTPUT = "ChangedOutput"
"""The kind of a command that is NG because it prints or writes something else than before."""

Interval = tuple[float, float]


def _absent_if_empty(**how: Any) -> Any:
    return Field(**(how or {"default": None}), exclude_if=lambda value: not value)


def _items() -> Any:
    return _absent_if_empty(default_factory=list)


def _mapping() -> Any:
    return _absent_if_empty(default_factory=dict)


class Record(BaseModel):
    model_config = ConfigDict(extra="allow", validate_assignment=True, defer_build=True)


class EnvironmentInfo(Record):
    kind: Literal["uv", "interpreter", "image", "own"]
    python: str
    platform: str
    packages: dict[str, str]
    location: str = ""
    """An interpreter's path, or an image's name and digest."""
    image: str = _absent_if_empty(default="")
    """The image's name, as it was asked for."""


class StepInfo(Record):
    seconds: float = 0
    log: str = ""
    """The last traceback and the end of the log. The whole log is `logs/KEY.log` beside the results."""
    modules: dict[str, dict[str, str]] = {}


class StageResult(Record):
    stage: str
    status: Status
    message: str = ""
    step: str | None = None
    environment: str | None = None
    as_of: str | None = None
    case: str = _absent_if_empty(default="")
    """A set of input shapes, or a test."""
    output: str | None = _absent_if_empty()
    """The hash of the model or the outputs that the stage wrote."""
    made: str | None = _absent_if_empty()
    """For a stage that makes a model: a hash of all that it hands on, example inputs included."""
    kind: str = _absent_if_empty(default="")
    """The exception's class, or a word such as Crash or Timeout."""
    signature: str | None = _absent_if_empty()
    known: bool = _absent_if_empty(default=False)
    variables: str | None = _absent_if_empty()
    """A hash of the environment variables that the step ran under."""
    line: str = _absent_if_empty(default="")
    """At the stage test: the line of the user's own code that fails, with its file and number."""
    passed: list[str] | None = Field(default=None, exclude_if=lambda value: value is None)
    """At the stage test: the ids of pytest's tests that passed. None if they were not stored."""
    left_out: dict[str, str] = _mapping()
    """The same for the tests and files that were skipped or xfailed, each with the reason."""

    @property
    def cannot_import(self) -> bool:
        return self.status == "N/A" and self.kind in CANNOT_IMPORT


class ShapeResult(Record):
    shapes: dict[str, list[int]]
    status: Status
    stage: str | None = None
    message: str = ""
    made_up: bool = False
    sample: str = _absent_if_empty(default="")
    """The file of the inputs, where several were given."""


class Comparison(Record):
    """One metric of a cell, set against that of its baseline."""

    metric: str
    status: Status
    ratio: float
    interval: Interval
    limit: float
    rounds: int
    """How many times each side was sampled. It is 0 where nothing had to be."""
    values: tuple[float, float]
    """The baseline's median and the cell's, from those rounds."""
    baseline: str
    """The baseline's id."""
    against: str
    """In words, the versions that the baseline has and the cell does not."""


class CellResult(Record):
    id: str = ""
    """For `--cell`, and the page's `#cell-ID`. It is the same on every machine."""
    model: str
    status: Status
    stage: str | None = None
    message: str = ""
    signature: str | None = None
    versions: dict[str, str] = {}
    """What was stated, and the versions of the packages that did the work."""
    runtime: str | None = _absent_if_empty()
    """onnxruntime, tensorrt, openvino or opencv, if the cell has a load stage."""
    environment: str | None = _absent_if_empty()
    produced_by: str | None = _absent_if_empty()
    loaded_by: str | None = _absent_if_empty()
    """With `produced_by`, the two named environments of a crossed cell."""
    shapes: list[ShapeResult] = _items()
    """Where several input shapes or samples ran, how each ended."""
    known: bool = False
    node: str | None = _absent_if_empty()
    pins: dict[str, str] = {}
    """What was asked for: the cell's place in the grid."""
    loading_pins: dict[str, str] = _mapping()
    """The same for the loading side of a crossed cell."""
    used: list[str] = []
    """The pins that reached a stage."""
    install: list[str] = _items()
    """What was installed beside the stages' own needs."""
    extras: dict[str, list[str]] = _mapping()
    """The same by stage, with the pinned packages that an environment has only because they are named."""
    tools: dict[str, str] = _mapping()
    """By stage, the package that does its work."""
    environments: dict[str, str] = {}
    """By stage, the environment's id. Stages that were never reached have one too."""
    stages: list[StageResult] = []
    only: list[str] = _items()
    """The tests or files to which pytest was limited. Empty if it ran all."""
    declared: dict[str, list[int | str]] = _mapping()
    """The inputs' declared dimensions, where several shapes ran."""
    source: str | None = _absent_if_empty()
    """The hash of the model file, or of the recipe's files."""
    reference: str | None = _absent_if_empty()
    """In words, what the outputs were compared with."""
    reference_environment: str | None = _absent_if_empty()
    model_file: str | None = _absent_if_empty()
    """With --keep-models: the final model, relative to the results."""
    written: str | None = _absent_if_empty()
    """With --keep-models: the folder with the files that the command wrote, relative to the results."""
    metrics: dict[str, int | float] = _mapping()
    intervals: dict[str, Interval] = _mapping()
    """For each metric that is sampled, an interval around its median."""
    comparisons: list[Comparison] = _items()
    ratio: float | None = _absent_if_empty()
    """That of the comparison which decides the cell, or else the latency's."""
    notes: list[str] = _items()
    command: str = ""
    explain_command: str = _absent_if_empty(default="")
    """For a failing cell of a matrix: the command that explains it."""
    options: list[str] = _items()
    """For a cell outside a matrix: its options, as `--option` takes them."""
    position: int = 0
    slot: str = ""
    """Names the cell's place in the matrix file, which stays the same when `latest` moves on."""
    other_slots: list[str] = _items()
    """The further places that come to the same cell, as a pin does while it is also `latest`."""
    origin: str = _absent_if_empty(default="")
    """For a probe or a repeat: a hash of what was asked for, by which merged shards find it again."""
    formerly: list[str] = _items()
    """From `nightly`: the ids of the earlier nights' cells whose place this one took, newest first."""

    @property
    def slots(self) -> list[str]:
        return [self.slot, *self.other_slots]


class Window(Record):
    first_bad: str
    last_bad: str


class Newest(Record):
    version: str
    status: Status
    python: str
    fixed_in: str | None = None
    words: str = ""


class Cure(Record):
    versions: dict[str, str]
    """The other packages' versions under which the bad side was OK."""
    cell: str = ""


class Links(Record):
    repository: str | None = None
    release_notes: str | None = None


class FaultSource(Record):
    """What in the first bad release decides the failure."""

    files: list[str] = []
    """By their paths from site-packages. Empty if no change of Python or data was seen to decide it."""
    functions: list[str] = []
    patch: str | None = None
    """A file, relative to the results, that was measured to cure the failure."""
    patch_for: str = _absent_if_empty(default="")
    """The release that the patch is for. Empty for the first bad one, where that is the user's own."""
    must_install: bool = _absent_if_empty(default=False)
    """Whether that is not the user's release, since no patch was found that cures theirs."""
    is_finished: bool = True
    """False if the time was up, so that some of the functions may be innocent."""
    diff: str = ""
    """From the good release to the bad one, the changes that decide it."""
    is_compiled: bool = False
    runs: int = 0
    """How many runs it took to find the files."""
    commit: str | None = None
    subject: str = ""
    repository: str | None = None
    link: str | None = None
    """To the commit, or else to the comparison of the two releases."""
    pull_request: str | None = None
    suspects: list[str] = []
    """Commits that may be the cause, and were not or could not be tested."""
    words: list[str] = []


class WayOut(Record):
    """A cell that was measured to pass what a finding's bad side fails."""

    reason: WayOutReason
    """A later release of the culprit, an upgrade of another package, or the culprit's good release."""
    package: str
    """The package that was asked to move."""
    versions: dict[str, str]
    """All that differs from the user's bad side, with that package first."""
    cell: str
    passes: Literal["all", "these tests", "this check", "nearly"]
    """`nearly` is for a printed number, of whose change less than a hundredth is left."""


class StoredFinding(Record):
    """`regressions/stored.py` writes it from a `Finding`, and reads it into one."""

    kind: Kind
    package: str | None = None
    last_good: str | None = None
    first_bad: str | None = None
    last_bad: str | None = None
    first_good: str | None = None
    packages: dict[str, str] = _mapping()
    """For `together` and `ambiguous`: each package's bad version."""
    window: Window | None = None
    """The ends of the unbroken run of measured NG releases that the finding lies in."""
    measured_bad: list[str] = _items()
    """The releases in the window that were measured."""
    untested: list[str] = []
    masked: list[str] = []
    models: list[str] = []
    signature: str | None = None
    stage: str | None = None
    error_kind: str = _absent_if_empty(default="")
    message: str = ""
    cleared: list[str] = []
    unused: list[str] = _items()
    moved: dict[str, tuple[str, str]] = _mapping()
    """The other packages that differ across the boundary, with the good and the bad version of each."""
    brings: dict[str, str] = _mapping()
    """The packages that the bad release installs and the good one does not."""
    dropped_by: dict[str, tuple[str, str]] = _mapping()
    """For a package that the bad side lacks: the upgrades of those that used to need it."""
    only_with: dict[str, list[str]] = _mapping()
    side: SideAtFault | None = _absent_if_empty()
    """In a crossed matrix, the side that the result follows."""
    dates: dict[str, str] = _mapping()
    counts: dict[str, dict[str, int]] = _mapping()
    """For each side of the boundary: how many separate executions ended in which way."""
    unconfirmed: bool = _absent_if_empty(default=False)
    """The finding is `ambiguous` because its two sides could not be executed often enough."""
    metric: str | None = _absent_if_empty()
    """At the stage benchmark: what is worse on the bad side, by `ratio`."""
    ratio: float | None = _absent_if_empty()
    interval: Interval | None = _absent_if_empty()
    against: str | None = _absent_if_empty()
    """The versions that `ratio` is relative to."""
    newest: Newest | None = _absent_if_empty()
    """Whether the newest release is fixed."""
    ways_out: list[WayOut] = []
    """The best comes first."""
    cures: list[Cure] = _items()
    """The upgrade of another package under which the bad side was OK."""
    no_cures: dict[str, str] = _mapping()
    """The upgrades of other packages under which the failure stayed."""
    source: FaultSource | None = _absent_if_empty()
    links: Links | None = _absent_if_empty()
    subject: str = _absent_if_empty(default="")
    """Between two git pins: that of the commit which makes the difference."""
    line: str = _absent_if_empty(default="")
    """The line of the user's own code that fails."""
    at_fault: list[str] = _items()
    """Where the package does several stages: those in which its bad release does the damage."""
    at_import: bool = _absent_if_empty(default=False)
    """The stage's tool does not import on the bad side, whose cells are therefore N/A."""
    tests: list[str] = _items()
    """The ids of pytest's tests that pass on the good side and not on the bad."""
    differences: list[str] = _items()
    """For a changed output: the further differences that come with the same release."""
    unsteady: bool = _absent_if_empty(default=False)
    """The check fails only at times, so the finding rests on how often it does on each side."""
    excused: bool = _absent_if_empty(default=False)
    """For `flaky`: the bad side is not taken to be worse than the good one."""
    measured_with: dict[str, str] = _mapping()
    """The packages that had to move to a version which neither end has, for the evidence to install."""
    searched_on: str | None = _absent_if_empty()
    """The model that a bisection searched; the others only confirmed its boundary."""
    bisected_on: str | None = _absent_if_empty()
    """The earlier night whose search this is."""
    last_ok_on: str | None = _absent_if_empty()
    """For `never_worked`: the last night on which it did work."""
    pairs: list[tuple[str, str]] = []
    """The evidence, as ids: an OK cell and an NG cell, one pair a model."""
    cells: list[str] = []
    known: bool = False
    summary: str = ""
    details: list[str] = []
    command: str = ""
    command_does: Literal["bisect", "explain"] | None = _absent_if_empty()


class ReleasePoint(Record):
    version: str
    date: str | None = None
    state: ReleaseState
    order: int | None = None
    cell: str | None = None
    note: str = ""


class Suspect(Record):
    package: str
    good: str
    bad: str
    verdict: SuspectVerdict
    evidence: str = ""
    cell: str | None = None


class Bisection(Record):
    model: str
    package: str | None = None
    signature: str | None = None
    releases: list[ReleasePoint] = []
    suspects: list[Suspect] = []


class Workaround(Record):
    stage: str
    options: dict[str, Any]
    words: str = ""
    python: str = ""
    yaml: str = ""
    cell: str = ""
    for_cell: str = _absent_if_empty(default="")
    """From `explain`: the failing cell that it was tried on."""


class Attempt(Record):
    words: str
    status: Status
    message: str = ""


class DrawnNode(Record):
    name: str
    operator: str
    change: Literal["same", "gone", "added", "rewired", "changed"] = "same"
    failing: bool = False
    inputs: list[str] = []
    """Each input in words: its shape, or its value if it is a constant."""
    parents: list[int] = []


class GraphDifference(Record):
    changes: list[str] = []
    before: list[DrawnNode] = []
    after: list[DrawnNode] = []
    elsewhere: int = 0
    good: str | None = _absent_if_empty()
    """The versions that made the graph that works. Without them, it was made with a workaround."""


class TensorError(Record):
    tensor: str
    operator: str
    place: int
    """The number of its node in the graph."""
    error: float
    """The largest difference between the two sides, against the good side's largest value. At most 1."""


class WrongNode(Record):
    name: str
    operator: str
    attributes: dict[str, str] = {}
    input_types: list[str] = []
    output_types: list[str] = []
    executions: int = 0
    """Those that it took to find it."""


class OperatorChange(Record):
    operator: str
    before: float
    after: float
    unit: str


class Explanation(Record):
    model: str
    cell: str
    stage: str | None = None
    """Where the damage is done, which need not be where it shows."""
    culprits: list[str] = []
    summary: str = ""
    details: list[str] = []
    tried: list[Attempt] = []
    difference: GraphDifference | None = None
    operators: list[OperatorChange] = _items()
    """For a benchmark: the operators that take longer, or are more, than in the baseline."""
    first_wrong_tensor: str | None = None
    node: WrongNode | None = _absent_if_empty()
    """The node that makes that tensor."""
    tensor_errors: list[TensorError] = _items()
    reduced_nodes: int | None = None
    reduced_operators: list[str] = _items()
    reduced_bytes: int | None = None
    bug_folder: str | None = None
    signature: str | None = _absent_if_empty()
    """Of the cell's failures, the one that is explained."""
    of_signature: str | None = _absent_if_empty()
    """For a model that was recorded from the user's test: the signature of that test's finding."""


class PinSet(Record):
    cell: str
    pins: dict[str, str]
    breaks: list[str] = []
    untested: list[str] = []
    workaround: Workaround | None = None
    failing_stages: int = _absent_if_empty(default=0)
    night: str | None = _absent_if_empty()
    """The earlier night on which the set was measured."""
    measured_with: dict[str, str] = _mapping()
    """The versions of the packages that it does not pin."""
    differs: dict[str, str] = _mapping()
    """Between two states: all in which the set differs from the bad one."""


class Recommendation(Record):
    words: str
    sets: list[PinSet] = []


class Hint(Record):
    model: str
    words: str
    present: list[str] = []
    absent: list[str] = []


class NightChange(Record):
    kind: ChangeKind
    words: str
    cells: list[str] = []
    how: How | None = _absent_if_empty()
    """Where the cells did not go from OK to failing. `new release` goes with `still broken`."""
    causes: list[str] = _items()
    """The summaries of the night's findings that account for it."""
    moved: list[tuple[str, str, str]] = _items()
    """What differs in these cells from the night before: a package, its version then, and now."""


class NightTiming(Record):
    metrics: dict[str, int | float]
    intervals: dict[str, Interval] = {}
    statuses: dict[str, Status] = {}
    """By metric, for those that had a baseline."""


class Night(Record):
    name: str
    as_of: str | None = None
    statuses: dict[str, Status] = {}
    """By cell id and by slot."""
    versions: dict[str, str] = {}
    """By cell id, its versions in one line."""
    packages: dict[str, dict[str, str]] = _mapping()
    """The same by package."""
    probes: dict[str, Status] = _mapping()
    """By id, the cells outside the grid, so that a link to one still finds its night."""
    changes: list[NightChange] | None = None
    """Those that are news on that night. None if they were not stored."""
    timings: dict[str, NightTiming] = _mapping()
    """By slot, for its last cell."""


class Host(Record):
    name: str = ""
    platform: str = ""
    processor: str = ""
    gpu: str = ""
    tool: str = ""


class Disagreement(Record):
    model: str
    cell: str
    statuses: list[Status]
    stage: str | None
    differences: dict[str, tuple[str, str]] = {}
    words: str = ""


class HostResults(Record):
    name: str
    host: Host
    statuses: dict[str, Status]


class GateCheck(Record):
    model: str
    name: str
    state: GateState
    message: str = ""


class Gate(Record):
    passed: int = 0
    """How many checks passed under both --from and --to."""
    checks: list[GateCheck] = []
    """All the others."""


class Applied(Record):
    """How an upgrade's newest set gets into the user's file."""

    file: str = ""
    """The --from file with that set, in the report's folder."""
    is_written: bool = False
    """Whether that has replaced the original."""
    command: str = ""
    caps: list[str] = []
    """The requirements to declare, so that the next upgrade does not bring a culprit back."""
    words: str = ""

    @property
    def about_caps(self) -> str:
        why = "so that the next upgrade does not bring this back"
        return f"Declare {listed(self.caps)} in your requirements, {why}." if self.caps else ""


class Supported(Record):
    """The releases of one package under which one model, or the test, works."""

    model: str
    """`*` for all the models together."""
    package: str
    specifier: str
    """Empty if no release works."""
    measured: dict[str, Status] = {}
    assumed: list[str] = []
    """The releases that the specifier admits and that were not tried."""
    edges: list[str] = []
    """In words, why each run of releases is left out."""
    bounds: list[str] = []
    """In words, where the project's declared bounds are wrong."""


class StepCounts(Record):
    executed: int = 0
    cached: int = 0


class Shard(Record):
    index: int
    count: int
    of: str
    """A hash of the whole matrix's cells and settings."""


class Results(Record):
    format: Literal[1] = 1
    name: str = ""
    job: str = "run"
    matrix: str = ""
    """What names the matrix on a command line."""
    command: str = ""
    test: str = _absent_if_empty(default="")
    """The command of the user's own test."""
    started: str = ""
    seconds: float = 0
    as_of: str | None = None
    partial: bool = False
    selected: bool = _absent_if_empty(default=False)
    """Only some of the matrix's models or cells were asked for."""
    shard: Shard | None = _absent_if_empty()
    missing_shards: list[int] = _items()
    host: Host = Field(default_factory=Host)
    cells: list[CellResult]
    findings: list[StoredFinding] = []
    steps: StepCounts = Field(default_factory=StepCounts)
    verdict: str = ""
    exit_code: int | None = None
    """That of the job which wrote the results."""
    gate: Gate | None = _absent_if_empty()
    support: list[Supported] = _items()
    applied: Applied | None = _absent_if_empty()
    folder: str = Field(default="", exclude=True)
    """Where a job has just written the results. It is not stored."""
    notes: list[str] = []
    unused: list[str] = []
    probes: list[CellResult] = []
    """Cells outside the grid, run to settle a finding."""
    repeats: list[CellResult] = _items()
    """Further executions of cells and probes, run to tell a regression from a flaky step."""
    releases: dict[str, dict[str, str | None]] = {}
    """For each axis, in order, the releases that the index knows, each with its day."""
    environments: dict[str, EnvironmentInfo] = {}
    """By id, each environment's interpreter and full resolution."""
    step_details: dict[str, StepInfo] = {}
    links: dict[str, Links] = _mapping()
    """By package, from its metadata."""
    narrow_commands: dict[str, str] = _mapping()
    """By model: how a `bisect` command for it begins."""
    recommendation: Recommendation | None = _absent_if_empty()
    hints: list[Hint] = _items()
    bisections: list[Bisection] = _items()
    """From a search: every release with its state, and the suspects."""
    explanations: list[Explanation] = _items()
    workarounds: list[Workaround] = []
    reduced: str | None = None
    """The reduced model, relative to the results."""
    changes: list[NightChange] = _items()
    history: list[Night] = _items()
    """From `nightly`: each kept night, with its own changes."""
    hosts: list[HostResults] = _items()
    """With `disagreements`, from `report` on several machines' results."""
    disagreements: list[Disagreement] = _items()

    @property
    def whole(self) -> bool:
        return not (self.partial or self.selected or self.shard or self.missing_shards)

    def by_id(self) -> dict[str, CellResult]:
        return {cell.id: cell for cell in (*self.probes, *self.cells)}

"""The test stage, which runs the user's own command."""

from harness.stages.base import OptionValues, Role, Stage, Tool
from harness.stages.options import Limits, Many


class TestOptions(Limits):
    parallel: bool | None = None
    """Let several cells run the command at the same time."""
    files: Many[str] | None = None
    """Globs for all that the command reads. With them, a later job reuses its outcome."""
    share: Many[str] | None = None
    """Files and folders that the command writes for real. Nothing else that it writes stays."""
    compare_output: bool | None = None
    """Whether what the command prints and writes is compared. By default only bisect and upgrade do that."""


class Command(Tool):
    name = "command"


class Test(Stage):
    def script(self, tool: Tool, options: OptionValues) -> None:
        """The user's command is its own reproducer."""


TEST = Test("test", Role.TEST, (Command(),), TestOptions)

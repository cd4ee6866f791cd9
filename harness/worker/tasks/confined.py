"""Run a script of ours that starts the user's command, so that nothing that it writes stays."""

import os
import subprocess

from ..command.confinement import Confinement
from ..protocol import Task


def run(task: Task) -> None:
    os.chdir(task.folder)
    confinement = Confinement(task)
    variables = {
        name: value for name, value in {**os.environ, **confinement.variables}.items() if value is not None
    }
    printed = subprocess.check_output(task.options["command"], env=variables, preexec_fn=confinement.on_start)
    task.details["printed"] = printed.decode(errors="replace")

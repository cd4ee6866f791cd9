"""Start the worker in an environment where `harness` is not installed.

Usage: boot.py serve [TASK_MODULE] | boot.py once WORK_DIR
"""

import importlib
import importlib.util
import os
import sys

PACKAGE = "onnx_matrix_worker"


def main() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    # The worker's own modules must not shadow the packages under test.
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    spec = importlib.util.spec_from_file_location(
        PACKAGE, os.path.join(here, "__init__.py"), submodule_search_locations=[here]
    )
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(PACKAGE + ".supervisor.variables").watch()
    if sys.argv[1] == "serve":
        importlib.import_module(PACKAGE + ".supervisor.serving").serve(sys.argv[2:])
    else:
        importlib.import_module(PACKAGE + ".supervisor.step").perform(sys.argv[2])


if __name__ == "__main__":
    main()

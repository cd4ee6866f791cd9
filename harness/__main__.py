"""`python -m harness` is `onnx-matrix`."""

import sys

from harness.cli.main import main

sys.exit(main())

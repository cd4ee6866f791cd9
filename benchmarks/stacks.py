"""Bisect scripts on large real stacks, and count the runs and the time up to the confirmed release."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

from uv import find_uv_bin

from benchmarks.timing import timed
from harness.cache import Cache

_MOST_SECONDS = 900
_SERVICE = "fastapi[standard] faster-whisper magika piper-tts rapidocr-onnxruntime"
_SERVICE_DAYS = {"good.txt": "2025-04-01", "bad.txt": "2025-10-01"}


class Stack(NamedTuple):
    flags: str
    script: str


STACKS = {
    "transformers": Stack(
        "--good=2025-07-01 --bad=2026-12-31 --with=torch==2.7.1 --with=transformers --with=onnx "
        "--with=onnxruntime",
        """
import numpy, onnxruntime, torch, transformers

name, inputs = "sentence-transformers/all-MiniLM-L6-v2", ["input_ids", "attention_mask"]
bert = transformers.BertModel.from_pretrained(name, num_hidden_layers=1).eval()
short, long = torch.full((1, 5), 1200), torch.arange(1200, 1220).reshape(2, 10)
free = dict.fromkeys(inputs, [0, 1])
example = short, short.sign()
torch.onnx.export(bert, example, "bert.onnx", input_names=inputs, dynamic_axes=free, dynamo=False)
given = long, (long < 1216).long()
ours = onnxruntime.InferenceSession("bert.onnx").run(None, {x: y.numpy() for x, y in zip(inputs, given)})
assert numpy.allclose(ours[0], bert(*given)[0].detach().numpy(), atol=1e-3)
""",
    ),
    "torch": Stack(
        "--good=torch==2.12.1 --bad=torch==2.13.0 --with=onnxscript --as-of=2026-08-21",
        """
import torch

class Masked(torch.nn.Module):
    def forward(self, scores, mask):
        return (scores - 1e4 * (1.0 - mask)).softmax(-1)

given = torch.rand(2, 4), torch.tensor([[1, 1, 1, 0], [1, 1, 0, 0]])
torch.onnx.export(torch.export.export(Masked().eval(), given), given, dynamo=True, verbose=False)
""",
    ),
    "service": Stack("--good=good.txt --bad=bad.txt", "import piper\npiper.PiperVoice.synthesize_stream_raw"),
}


def measure(name: str, work: Path, cache: Cache, source: Path) -> str:
    """`source` is a checkout of onnx-matrix, so that an earlier commit can be measured too."""
    (folder := work / f"stack-{name}").mkdir(exist_ok=True)
    (folder / "check.py").write_text(STACKS[name].script)
    (folder / "needs.in").write_text("\n".join(_SERVICE.split()))
    for file, day in _SERVICE_DAYS.items() if name == "service" else ():
        how = "--python-version=3.11", "--only-binary=:all:", f"--exclude-newer={day}", "--no-annotate"
        timed([find_uv_bin(), "pip", "compile", "needs.in", *how, "--quiet", "-o", file], cwd=folder)
    flags = *STACKS[name].flags.split(), "--python=3.11", "--rerun", f"--cache-dir={cache.root}"
    command = [sys.executable, "-m", "harness", "bisect", *flags, "--", "python", "check.py"]
    started, runs, answer = time.perf_counter(), 0, "no confirmed release"
    env = os.environ | {"PYTHONPATH": str(source)}
    with subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.PIPE, text=True) as job:
        (limit := threading.Timer(_MOST_SECONDS, job.terminate)).start()
        for line in job.stderr or ():
            print(line, end="", file=sys.stderr, flush=True)
            runs += "] run the test" in line
            if "] Confirmed" in line:
                answer = line.partition("] ")[2].strip()
                break
        seconds = time.perf_counter() - started
        limit.cancel()
        job.send_signal(signal.SIGTERM)
        job.communicate()
    return f"{name}: {answer}; {runs} runs, {seconds:.0f} s"

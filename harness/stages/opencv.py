"""OpenCV's DNN module, from any of its four wheels."""

from harness.stages.base import OptionValues, Runtime, Snippet

_SET_INPUT = 'session.setInput(cv2.Mat(x, wrap_channels=False) if hasattr(cv2, "Mat") else x, name)'
_RUN = f"""\
for name, x in inputs.items():
    {_SET_INPUT}
names, outputs = OUTPUT_NAMES, []
# OpenCV 4 has no tensor with fewer than two axes, and computes most types as float32.
for x, (kind, rank) in zip(map(numpy.asarray, session.forward(names)), OUTPUT_TYPES):
    if rank in (0, 1) and x.ndim == 2 and min(x.shape) <= 1:
        x = x.reshape(-1 if rank or x.size != 1 else ())
    converted = x.astype(kind or x.dtype)
    outputs.append(converted if converted.dtype.kind == "f" or numpy.array_equal(converted, x) else x)"""


class Opencv(Runtime):
    name = "opencv"
    packages = (
        "opencv-python-headless",
        "opencv-python",
        "opencv-contrib-python-headless",
        "opencv-contrib-python",
    )
    variables = ("OPENCV_",)
    by_request = True
    reports_own_version = False

    def call(self, options: OptionValues) -> Snippet:
        return Snippet("session = cv2.dnn.readNetFromONNX(path)", ("cv2",))

    def run_call(self) -> Snippet:
        return Snippet(_RUN)

    def timed_call(self, options: OptionValues, threads: int) -> Snippet:
        load = self.call(options)
        run = (
            "def run():\n"
            "    for name, x in inputs.items():\n"
            f"        {_SET_INPUT}\n"
            "    session.forward(session.getUnconnectedOutLayersNames())"
        )
        return Snippet(f"cv2.setNumThreads({threads})\n{load.code}\n{run}", load.imports)

"""OpenCV's DNN module, from any of its four wheels."""

from harness.stages.base import Runtime, Snippet, Values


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

    def call(self, options: Values) -> Snippet:
        return Snippet("session = cv2.dnn.readNetFromONNX(path)", ("cv2",))

    def run_call(self) -> Snippet:
        return Snippet(
            "for name, x in inputs.items():\n"
            "    session.setInput(x, name)\n"
            "names = OUTPUT_NAMES\n"
            "outputs = session.forward(names)"
        )

    def timed_call(self, options: Values, threads: int) -> Snippet:
        load = self.call(options)
        run = (
            "def run():\n"
            "    for name, value in inputs.items():\n"
            "        session.setInput(value, name)\n"
            "    session.forward(session.getUnconnectedOutLayersNames())"
        )
        return Snippet(f"cv2.setNumThreads({threads})\n{load.code}\n{run}", load.imports)

"""Which installed packages an error points to."""

import pytest

from harness.envs import relations

FILES = {
    "talk_tts": ("talk/voice.py", "class Voice:\n    def __init__(self): ...\n    def speak(self): ..."),
    "maths": ("maths/core.py", "class Voices: ...\ndef list(): ...\ndef __init__(): ..."),
    "other": ("other/core.py", "def __init__(): ..."),
}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("AttributeError: type object 'Voice' has no attribute 'stream'", ["talk-tts", "other"]),
        ("AttributeError: 'Voice' object has no attribute 'stream'", ["talk-tts", "other"]),
        ("TypeError: Voice.__init__() got an unexpected keyword argument 'x'", ["talk-tts", "other"]),
        ("TypeError: speak() missing 1 required positional argument: 'x'", ["talk-tts", "other"]),
        ("AttributeError: module 'maths' has no attribute 'Voice'", ["maths", "other"]),
        ("AttributeError: 'list' object has no attribute 'shape'", ["other"]),
        ("TypeError: __init__() got an unexpected keyword argument 'x'", ["other"]),
    ],
)
def test_the_package_of_a_name_in_the_error_comes_before_the_frames(tmp_path, message, expected):
    site = tmp_path / "lib/python3.11/site-packages"
    for package, (name, source) in FILES.items():
        for path, text in ((name, source), (f"{package}-1.0.dist-info/RECORD", f"{name},sha256=x,1\n")):
            (site / path).parent.mkdir(parents=True)
            (site / path).write_text(text)
    assert relations.named(tmp_path, message, f'File "{site}/other/core.py", line 1') == expected

"""A mistake in a recipe is said to be one, and is never a verdict on a release."""

import graphs
import pytest
from graphs import PINS


def returning(tool, expression):
    name = graphs.recipe(tool.folder, "import numpy as np")
    with (tool.folder / f"{name}.py").open("a") as file:
        file.write(f"    x = np.arange(3, dtype='f4')\n    return {expression}\n")
    (cell,) = tool.run(models=[name], packages=PINS).cells
    return cell


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("path", "must return None, or a pair"),
        ("{'x': x, 'z': x}", "must return None, or a pair"),
        ("x, None", "example inputs must be a dict of numpy arrays"),
        ("{'image': x}, None", "there is no array for the input 'x'"),
        ("{'x': x[None]}, None", "x is given as [1, 3], but the model declares [3]"),
        ("{'x': x}, lambda inputs: np.tanh(inputs['x'])", "function must be a dict of numpy arrays"),
        ("{'x': x}, lambda inputs: {'y': None}", "one is a NoneType"),
    ],
)
def test_a_wrong_return_value_is_untestable(tool, expression, words):
    cell = returning(tool, expression)
    assert cell["status"] == "N/A"
    assert words in cell["message"]


def test_an_example_may_have_another_type_and_inputs_that_the_exporter_dropped(tool):
    example = "{'x': x.astype('f8'), 'unused': x}"
    cell = returning(tool, f"{example}, lambda given: dict(y=np.tanh(given['x']) + 0 * given['unused'])")
    assert (cell["status"], cell["reference"]) == ("OK", "the framework's own output")


def test_a_function_that_raises_is_named(tool):
    cell = returning(tool, "{'x': x}, lambda inputs: inputs['typo']")
    assert cell["status"] == "OK"
    assert "the recipe's function raised KeyError" in cell["notes"][0]


def test_a_forgotten_requirement_is_named(tool):
    (cell,) = tool.run(models=[graphs.recipe(tool.folder, "import scipy")], packages=PINS).cells
    assert cell["status"] == "N/A"
    assert "to the recipe's REQUIREMENTS" in cell["message"]


def test_openmp_waits_without_spinning_unless_the_user_says_otherwise(tool):
    for name, policy in (("ours", "PASSIVE"), ("theirs", "ACTIVE")):
        model = graphs.recipe(tool.folder, f"assert os.environ['OMP_WAIT_POLICY'] == {policy!r}", name=name)
        tool.env.pop("OMP_WAIT_POLICY", None)
        tool.env |= {"OMP_WAIT_POLICY": policy} if name == "theirs" else {}
        assert tool.run(models=[model], **graphs.DATED).statuses() == ["OK"]

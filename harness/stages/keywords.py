"""Tools whose options are the keywords of one function."""

from typing import Any, ClassVar

from harness.stages.base import OptionValues, Snippet, Tool
from harness.stages.transform import keywords


class Function(Tool):
    code: ClassVar[str]
    """The call, with `{}` where further keywords go."""
    imports: ClassVar[tuple[str, ...]] = ()

    def own_options(self, given: OptionValues) -> dict[str, Any]:
        """False is kept too, since the function's own default may be true."""
        return {key: value for key, value in given.items() if key in self.options.model_fields}

    def call(self, options: OptionValues) -> Snippet:
        return Snippet(self.code.format(keywords(options)), self.imports)

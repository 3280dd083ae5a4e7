"""The check of a command's output files."""

import os
from collections.abc import Sequence
from itertools import combinations

from usvm._files.atomic import check_writable
from usvm._files.errors import FileError
from usvm._files.formats import locate


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace another file in use."""
    paths, read = [one for one in outputs if one is not None], [locate(one)[0] for one in inputs if one]
    for path in paths:
        if os.path.isfile(path) and any(one.exists() and one.samefile(path) for one in read):
            raise FileError(path, "is one of the inputs. Write to another file.")
        check_writable(path)
    for first, second in combinations(paths, 2):
        if os.path.realpath(first) == os.path.realpath(second):
            raise FileError(first, "is named for two outputs.")

"""Generators as they are written on the command line: ``NAME[:SIZE][,PARAMETER=VALUE]...``."""

import re
from typing import Any

from usvm import universum
from usvm._runtime.errors import InputError, listed, quoted

_NAMES = {re.sub(r"\B([A-Z])", r"-\1", name).lower(): name for name in universum.__all__}
KNOWN = ", ".join(_NAMES)


def parse(text: str) -> Any:
    """The generator that the text names, or None if it names none."""
    name, *settings = re.split(r"\s*[:,]\s*", text.strip())
    plain = re.sub("[-_]", "", name).lower()
    found = [known for known in _NAMES.values() if known.lower() == plain]
    if not found:
        return None
    generator = getattr(universum, found[0])()
    for setting in settings:
        parameter, _, written = setting.rpartition("=")
        parameter = parameter.strip().replace("-", "_") or "n_samples"
        if parameter not in (known := generator.get_params()):
            raise InputError(f"{name} has no parameter {quoted(parameter)}. It takes {listed(known)}.")
        generator.set_params(**{parameter: value(written)})
    try:
        generator.generate([[0], [1]], [0, 1])  # so that a bad value fails now, not deep in a search
    except (ValueError, TypeError) as error:
        raise InputError(f"--universum {text}: {error}") from error
    return generator


def value(text: str) -> Any:
    """Parse the text as an int, a float or a bool, or else return it as a string."""
    for convert in int, float:
        try:
            return convert(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.strip().lower(), text.strip())

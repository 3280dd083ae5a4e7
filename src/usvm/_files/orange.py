"""The headers of Orange's tables: rows of types and flags, or letters before each name, as in ``cD#kind``."""

import re
from itertools import pairwise

from usvm._files.table import Role

_NUMBERS = {"c", "continuous", "n", "numeric", "real", "float", "t", "time"}
_TYPES: dict[str, Role] = dict.fromkeys(["d", "discrete", "categorical"], "category")
_TYPES |= dict.fromkeys(["s", "string", "text"], "string")
_FLAGS: dict[str, Role] = {"c": "label", "m": "id", "i": "dropped", "w": "dropped"}

_is_flag = re.compile(r"(?:(?:class|meta|ignore|weight|[cmiw]|\S+=\S*)(?: |$))* *").fullmatch
_lettered = re.compile(r"(?=\w)([cmiw]?)([CDST]?)#(.+)").fullmatch


def orange_header(rows: list[list[str]], is_tab: bool) -> tuple[int, int, dict[int, Role]] | None:
    """Return its first row, the number of its rows, and the roles. Only a .tab file may have several rows."""
    lettered = list(map(_lettered, rows[0]))
    is_marked = 2 * sum(map(bool, lettered)) > len(lettered) or any(
        found and found[0][:3] == "cD#" for found in lettered
    )
    if is_marked or (is_tab and any(lettered)):
        return 0, 1, _roles([(found[2].lower(), found[1]) if found else ("", "") for found in lettered])
    for at, (types, flags) in enumerate(pairwise(rows[1:8] if is_tab else [])):
        flags = flags if all(map(_is_flag, flags)) else []  # a blank row is no record
        named = [kind.strip().lower() for kind in types]
        known = _NUMBERS | _TYPES.keys()
        if all(kind in known or " " in kind or not kind for kind in named) and (
            "class" in flags or known & set(named)
        ):
            return at, 3 if flags else 2, _roles(list(zip(named, flags + [""] * len(named), strict=False)))
    return None


def bare_name(name: str) -> str:
    return found[3] if (found := _lettered(name)) else name


def _roles(columns: list[tuple[str, str]]) -> dict[int, Role]:
    """From each column's type and flags. A list of values is a type too."""
    roles: dict[int, Role] = {}
    for j, (kind, flags) in enumerate(columns):
        if kind in _TYPES or " " in kind:
            roles[j] = _TYPES.get(kind, "category")
        for role in (_FLAGS[flag[0]] for flag in flags.split() if "=" not in flag):
            roles[j] = "string" if (role, roles.get(j)) == ("id", "string") else role
    return roles

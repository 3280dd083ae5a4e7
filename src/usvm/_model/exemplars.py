"""The labelled rows that a model holds, by the names under which the user finds them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from usvm._state import require
from usvm._types import Array


@dataclass(frozen=True, eq=False)
class Exemplars:
    """They are the first of the expansion's support rows."""

    names: list[str]  # each one's id, line or file
    codes: Array  # the place of its class
    n_labelled: int  # in training, of which the hinge loss and landmarks keep only some

    def about(self) -> dict[str, Any]:
        return {"names": self.names, "classes": self.codes.tolist(), "n_labelled": self.n_labelled}

    @classmethod
    def of(cls, about: dict[str, Any], n_support: int, n_classes: int) -> Self:
        names, codes = list(map(str, about["names"])), np.array(about["classes"], dtype=int)
        is_sound = codes.shape == (len(names),) and ((codes >= 0) & (codes < n_classes)).all()
        require(is_sound and len(names) <= n_support, "exemplars")
        return cls(names, codes, int(about["n_labelled"]))

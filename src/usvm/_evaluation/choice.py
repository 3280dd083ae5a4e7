"""One point of a search."""

from typing import Any, NamedTuple


class Choice(NamedTuple):
    """Everything that a search may vary. The defaults are those of a plain SVM."""

    C: float
    kernel: Any
    gamma: Any = None  # None where the kernel has no use for it
    degree: int | None = None
    loss: str = "hinge"
    preprocessor: int = 0  # its place among the alternatives
    universum: str = ""  # the candidate's name
    ratio: float = 0.0  # C_universum / C
    epsilon: float = 0.0
    universum_loss: str = "epsilon_insensitive"
    pile: float = 0.0  # C_unlabelled / C
    stacked: bool = False

    def params(self) -> dict[str, Any]:
        """As `UniversumSVC` takes them, but for the generators."""
        kernel = {"gamma": self.gamma, "degree": self.degree}
        return {
            "kernel": self.kernel,
            "C": self.C,
            **{name: value for name, value in kernel.items() if value is not None},
            "C_universum": self.C * self.ratio,
            **({"epsilon": self.epsilon} if self.universum else {}),
            "loss": self.loss,
            "universum_loss": self.universum_loss,
            **({"multi_class": "stacked"} if self.stacked else {}),
        }

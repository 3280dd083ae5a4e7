"""The engine's warning. It has its own module because importing scikit-learn takes longer than most fits."""

from sklearn.exceptions import ConvergenceWarning

from usvm._runtime.errors import Advice


class NotConverged(Advice, ConvergenceWarning):  # type: ignore[misc]
    """A fit that is usable, but not optimal."""

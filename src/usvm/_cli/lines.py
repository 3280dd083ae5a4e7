"""The `usvm train` command line that `usvm compare` recommends."""

import shlex
from dataclasses import dataclass
from typing import Any, Self

# The parameters that mean nothing without a Universum.
_OF_UNIVERSUM = "universum", "no_generated", "c_universum", "epsilon", "universum_loss"


@dataclass(frozen=True)
class TrainLine:
    """The arguments given to `usvm compare` that `usvm train` also accepts."""

    words: dict[str, list[str]]  # the command-line words of each parameter, by its name

    @classmethod
    def of(cls, context: Any) -> Self:
        """Collect the arguments from Typer's context for the running command."""
        words: dict[str, list[str]] = {"train": []}  # the files come first
        for parameter in context.parent.command.commands["train"].params:
            name = parameter.name
            if name in context.params and context.get_parameter_source(name).name == "COMMANDLINE":
                words[name] = _words(parameter, context.params[name])
        words.pop("as_json", None)
        # With a fixed cost, `compare` still tunes the other parameters, but `train` needs --search to do so.
        if words.keys() & {"cost", "c_universum"}:
            words.setdefault("search", ["--search", "auto"])
        return cls(words)

    def text(self, with_universum: bool, has_pile: bool, reject_rate: float | None) -> str:
        words = self.words
        if not with_universum:
            words = {name: given for name, given in words.items() if name not in _OF_UNIVERSUM}
            words["universum"] = ["--universum", "none"]
            if has_pile:
                words["unlabelled"] = ["--unlabelled", "none"]
            if "auto" in words.get("reject_rate", ()):  # which needs the rows that are left out here
                words["reject_rate"] = ["--reject-rate", f"{reject_rate:.2g}"]
        return shlex.join(
            ["usvm", "train", *(word for given in words.values() for word in given), "-o", "model.usvm"]
        )


def _words(parameter: Any, value: Any) -> list[str]:
    if parameter.param_type_name == "argument":
        return list(value)
    if isinstance(value, bool):
        return [parameter.opts[0] if value else parameter.secondary_opts[0]]
    values = value if isinstance(value, list | tuple) else [value]
    return [word for given in values for word in (parameter.opts[0], str(given))]

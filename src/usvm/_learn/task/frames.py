"""Column roles for an X given in Python, found with its labels as `files.py` finds them for a file."""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from usvm._features.leaks import TellingOrderError
from usvm._features.parser import is_parsed
from usvm._features.table import TablePreprocessor, parser_in, roles_for, with_parser
from usvm._files.frames import as_table, frame_table, names_of
from usvm._learn.task.examples import Examples
from usvm._learn.task.task import Task
from usvm._runtime.errors import InputError


def with_roles(task: Task, preprocessor: Any) -> tuple[Task, Any]:
    """Fix a `TablePreprocessor`'s roles, dropping label copies and any repeated id, and group by that id."""
    is_open = isinstance(preprocessor, TablePreprocessor) and parser_in(preprocessor) is None
    if not is_open or is_parsed(task.labelled.X):
        return task, preprocessor
    roles, parser, telling = roles_for(preprocessor, task.labelled.X, task.labelled.codes)
    task = replace(task, labelled=replace(task.labelled, telling=telling))
    group = next((j for j, role in roles.items() if role == "group"), None)
    if group is not None and task.labelled.group_names is None:

        def with_cases(rows: Examples) -> Examples:
            column = pd.DataFrame(as_table(rows.X, takes_items=False)).iloc[:, [group]]
            return replace(rows, cases=frame_table(column, parser.decimal).words(0, parser.match_case))

        task = task.mapped(with_cases).with_copies(np.arange(sum(map(len, task.sets))))
    return task, with_parser(preprocessor, parser)


def has_doubtful_columns(rows: Examples) -> bool:
    """Whether a data frame has an id, or a column that gives away the label."""
    if names_of(rows.X) is not None:
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            try:
                roles, _, telling = roles_for(TablePreprocessor(), rows.X, rows.codes)
            except TellingOrderError:
                return True
            return bool(telling) or set(roles.values()) != {"feature"}
    return False

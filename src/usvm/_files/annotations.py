"""Reading the exports of labelling tools: Label Studio, Prodigy and doccano."""

import re
from collections import Counter, defaultdict
from typing import Any

from usvm._files.table import Role, Table

# For each tool: the column names that identify its export, and a pattern for its bookkeeping columns.
_BOOKKEEPING = [
    (
        {"annotation_id", "annotator", "lead_time"},
        "annotation_id|annotator|lead_time|agreement|(cre|upd)ated_at",
    ),
    ({"id", "text", "label", "Comments"}, "Comments"),
    ({"id", "data", "label", "Comments"}, "Comments"),
]
_OF_PRODIGY = r"_.*|(answer|accept|label|options|config|meta|score|priority|spans|tokens|flagged)([. ]\S+)?"
_ANSWERS = ("accept", "reject", "ignore")


def declare_bookkeeping(table: Table) -> None:
    """Mark the bookkeeping columns of Label Studio (CSV or JSON-MIN) or doccano as not being features."""
    for signs, pattern in _BOOKKEEPING:
        if signs <= set(table.names):
            for j, name in enumerate(table.names):
                if name == "id" or re.fullmatch(pattern, name):
                    table.declared[j] = "id" if name == "id" else "dropped"


def settle_labels(records: list[dict[str, Any]], label: str | None) -> dict[str, Role]:
    """Rewrite a tool's records in place, so that one key holds each record's label, or its list of labels.

    `label` is the key that the user or the model names. Return the roles, keyed by column name patterns.
    """
    if not records:
        return {}
    if all(map(_is_label_studio_task, records)):
        return _settle_label_studio(records)
    if all(map(_is_prodigy_task, records)):
        return _settle_prodigy(records, label)
    for record in (record for record in records if "annotation_id" in record):  # Label Studio's JSON-MIN
        for key, value in record.items():
            if isinstance(value, dict) and value.keys() == {"choices"}:
                record[key] = value["choices"]
    return {}


def _is_label_studio_task(record: dict[str, Any]) -> bool:
    annotations = record.get("annotations")
    return (
        isinstance(record.get("data"), dict)
        and isinstance(annotations, list)
        and all(isinstance(annotation, dict) and "result" in annotation for annotation in annotations)
    )


def _settle_label_studio(tasks: list[dict[str, Any]]) -> dict[str, Role]:
    """Replace each task with its id, its data and a key for each question, named as in the CSV export."""
    answers = [_agreed_choices(task["annotations"]) for task in tasks]
    questions = list(dict.fromkeys(question for own in answers for question in own))
    for task, own in zip(tasks, answers, strict=True):
        record = {"id": task.get("id"), **task["data"], **{name: own.get(name) for name in questions}}
        task.clear()
        task.update(record)
    roles: dict[str, Role] = {"id": "id"}
    for question in questions:  # if there are several, --label chooses one, and new rows lack the others
        roles[re.escape(question)] = "label" if len(questions) == 1 else "dropped"
    return roles


def _agreed_choices(annotations: list[dict[str, Any]]) -> dict[str, list[str]]:
    """Return each question's ground truth, or else what most annotators chose. A tie gives no label."""
    given = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    votes: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
    for annotation in [annotation for annotation in given if annotation.get("ground_truth")] or given:
        for result in annotation["result"]:
            value = result.get("value", {})
            if chosen := value.get("choices") or ["/".join(path) for path in value.get("taxonomy", ())]:
                votes[result["from_name"]][tuple(sorted(chosen))] += 1
    agreed = {}
    for question, counts in votes.items():
        leaders = [choices for choices, count in counts.items() if count == max(counts.values())]
        agreed[question] = list(leaders[0]) if len(leaders) == 1 else []
    return agreed


def _is_prodigy_task(record: dict[str, Any]) -> bool:
    return record.get("answer") in _ANSWERS and not record.keys().isdisjoint(
        {"_task_hash", "accept", "label"}
    )


def _settle_prodigy(tasks: list[dict[str, Any]], label: str | None) -> dict[str, Role]:
    """Use only accepted labels. If all tasks propose the same label, its rejections form a second class."""
    proposals = {None if "accept" in task else str(task.get("label")) for task in tasks}
    is_binary = len(proposals) == 1 and None not in proposals
    has_rejections = any(task["answer"] == "reject" for task in tasks)
    if label == "verdict" or (label is None and is_binary and has_rejections):
        for task in tasks:
            verdicts = {"accept": task.get("label"), "reject": f"not {task.get('label')}"}
            task["verdict"] = verdicts.get(task["answer"])
        return {_OF_PRODIGY: "dropped", "verdict": "label"}
    key = "accept" if label == "accept" else "label"
    accepted: dict[Any, list[Any]] = defaultdict(list)  # a text may be proposed with each label in turn
    for number, task in enumerate(tasks):
        if task["answer"] != "accept":
            task[key] = None
        elif "accept" in task:
            task[key] = task["accept"]
        else:
            own = accepted[task.get("_input_hash", number)]
            if task.get("label") not in own:
                own.append(task.get("label"))
            task[key] = own
    return {_OF_PRODIGY: "dropped", key: "label"}

from cotejar.label import Label
from cotejar.label import is_table as is_table
from cotejar.label import load_labels as load_labels


def as_cases(labels: list[Label], name: str) -> list[Label]:
    return labels

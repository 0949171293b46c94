"""The file that `start --from-file` reads: a row for each trigger, with its name and the time to begin at."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from windows.models import Graph, Trigger
from windows.names import name_key
from windows.refusal import Refusal
from windows.times import moment

MAX_BYTES = 1_000_000
_TIME_LIKE = re.compile(r"\d+[-:/]\d")
_ROW = "Give each trigger a row with its name and a time, like HourlyLoad,2026-03-01T10:00:00Z"


def read_first_times(path: Path, required: Sequence[Trigger]) -> dict[int, datetime]:
    """By trigger id. A refusal lists every row that is wrong."""
    graph = Graph.load()
    keys = {trigger.key for trigger in graph.values()}
    found: dict[int, datetime] = {}
    errors: list[str] = []
    for line, cells in _rows(path):
        # A row with a trigger's name, or with digits where the time belongs, is never passed over as a heading.
        is_data = any(name_key(cell) in keys for cell in cells) or any(map(str.isdigit, "".join(cells[1:])))
        if not (is_data or found or errors):
            continue
        try:
            # Further columns are notes, unless one could be the time meant, or a part of it.
            if len(cells) < 2 or any(_TIME_LIKE.match(cell) for cell in cells[2:]):
                raise ValueError(f"has {'a time after its second column' if cells[2:] else 'only one value'}. {_ROW}")
            name, time = cells[:2] if name_key(cells[1]) not in keys else cells[1::-1]
            trigger = graph.named(name)
            first = moment(trigger, time)
            if found.setdefault(trigger.pk, first) != first:
                raise ValueError(f"{trigger.name} already has another time. Keep one row for it.")
        except (Refusal, ValueError) as error:
            errors.append(f"{path}: line {line}: {error}")
    if errors or not found:
        raise Refusal("\n".join([*(errors[:20] or [f"{path} names no trigger. {_ROW}"]), "Nothing was started."]))
    if lacking := [trigger.name for trigger in required if trigger.pk not in found]:
        raise Refusal(f"{path} has no time for {', '.join(lacking)}. Add a row for each. Nothing was started.")
    return found


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The filled cells of each row that has any, with its line number."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise Refusal(f"{path} is larger than {MAX_BYTES // 1_000_000} MB. {_ROW}")
    try:
        text = data.decode("utf-8-sig")
        # Where decimals have a comma, spreadsheets save with semicolons.
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=max(",;\t", key=text.count), skipinitialspace=True)
        for row in reader:
            if cells := [cell.strip() for cell in row if cell.strip()]:
                yield reader.line_num, cells
    except (UnicodeDecodeError, csv.Error):
        raise Refusal(f'{path} is not CSV in UTF-8. Save it as "CSV UTF-8".') from None

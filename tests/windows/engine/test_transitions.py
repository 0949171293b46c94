import ast
import re
from pathlib import Path

import pytest
from django.apps import apps

from windows.engine import transitions
from windows.models import PastRun, Window

ROOT = Path(transitions.__file__).parents[2]
WRITES = {"add", "insert", "create", "update", "save", "delete", "bulk_create", "bulk_update", "get_or_create"}
OTHER_MODELS = [model for model in apps.get_models() if model not in (Window, PastRun)]
OTHER_FIELDS = {field.name for model in OTHER_MODELS for field in model._meta.fields}
OWN_FIELDS = {field.name for field in Window._meta.fields} - OTHER_FIELDS | {"status"}


def writes_to_windows(source):
    calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    in_sql = re.findall(r'(?:UPDATE|INTO|DELETE FROM) "?windows_window\b', source)
    return [ast.unparse(call) for call in calls if is_write(call)] + in_sql


def is_write(call):
    method = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    if method not in WRITES:
        return False
    receiver = ast.unparse(call.func).rpartition(".")[0]
    if not receiver or receiver == "statements":
        return bool(call.args) and ast.unparse(call.args[0]) == "Window"
    if model := re.match(r"(\w+)\.objects\b", receiver):
        return model[1] == "Window"
    if receiver.rpartition(".")[2] == "window":
        return True
    # A queryset in a variable shows itself by its fields. None stands for **fields, which could be any.
    return method == "update" and any(keyword.arg in {None, *OWN_FIELDS} for keyword in call.keywords)


def test_no_other_module_writes_a_window():
    paths = [path for package in ("twmonitor", "monitoring", "windows") for path in (ROOT / package).rglob("*.py")]
    writers = {path for path in paths if "migrations" not in path.parts and writes_to_windows(path.read_text())}

    assert writers == {Path(transitions.__file__)}


@pytest.mark.parametrize(
    "line",
    [
        "update(Window, 1, urgent=True)",
        "Window.objects.filter(pk=1).delete()",
        "Window.objects.bulk_create(rows)",
        "attempt.window.save()",
        "rows.update(wake_at=None)",
        "rows.order_by().update(**fields)",
        "cursor.execute('UPDATE windows_window SET lane = 0')",
    ],
)
def test_each_way_of_writing_a_window_is_noticed(line):
    assert writes_to_windows(line)

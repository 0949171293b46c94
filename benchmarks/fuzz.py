"""Fuzz a reader: `python -m benchmarks.fuzz timespan|expression|definition SECONDS`.

It needs atheris, which is not in the lock: `.venv/bin/pip install atheris`. Anything but a clean error, or an input
that takes over two seconds, is a finding: the run stops with a status other than 0, and says where it saved the input.
"""

import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import atheris

with atheris.instrument_imports(include=["windows"]):
    from windows.definitions.checks import check_project
    from windows.definitions.expressions.window import WindowScope
    from windows.definitions.limits import DEFAULT_LIMITS
    from windows.definitions.parameters import evaluate, try_on_sample
    from windows.definitions.project import read_project
    from windows.definitions.schedule import Schedule
    from windows.definitions.stored import StoredDefinitions
    from windows.definitions.templates.scope import TemplateScope
    from windows.timing import Span, Timespan, parse_time

FOLDER = Path(tempfile.mkdtemp(prefix="twmonitor-fuzz-"))
WINDOW = Span(parse_time("2026-01-31T00:00:00Z"), parse_time("2026-02-01T00:00:00Z"))

TIMESPANS = ["01:00:00", "-6.00:00:00", "24:00:00", "-P1M", "P1Y2M3W4DT5H6M7S", "00:00:00.5000000"]
EXPRESSIONS = [
    "@formatDateTime(addDays(trigger().outputs.windowStartTime, -1), 'yyyy-MM-dd''T''hh:mm:ss.FFFzzz')",
    "a/@{convertFromUtc(utcNow(), 'Tokyo Standard Time', 'D')}/@@{b}",
    "@if(and(less(1, 2.5), bool('true')), div(mul(7, 3), int('2')), substring(replace('abc', 'b', 'xx'), 1, 2))",
    "@join(split(addToTime('2026-01-31', 1, 'Month'), '-'), string(first(createArray(null))))[0]",
    "@union(take(json('[1, {\"a\": 2}]'), max(1, mod(.5, 2))), range(indexOf(base64ToString('YQ=='), 'A'), 2))?[3]",
]
NUMBERS = ["0", "-1", "9223372036854775807", "0.0", "1e999", "0001-01-01", "9999-12-31T23:59:59-14:00"]


def timespan(data: bytes) -> None:
    try:
        span = Timespan.parse(data.decode(errors="replace"))
    except ValueError:
        return
    span.after(WINDOW.start)
    assert Timespan.parse(str(span)).nominal == span.nominal


def expression(data: bytes) -> None:
    written = data.decode(errors="replace")
    with suppress(ValueError):
        evaluate({"p": written}, WINDOW, WINDOW.end)
    with suppress(ValueError):
        try_on_sample(written, WINDOW)


def definition(data: bytes) -> None:
    path = FOLDER / "trigger.json"
    path.write_bytes(data)
    project = read_project([path], DEFAULT_LIMITS)
    check_project(project, StoredDefinitions())
    assert project.triggers or project.findings.errors
    for entry in project.triggers.values():
        json.dumps(entry.definition.to_json(), allow_nan=False, ensure_ascii=False).encode()


def _trigger(name: str, parameter: Any, **fields: Any) -> dict[str, Any]:
    schedule = {"frequency": "Day", "interval": 1, "startTime": "2026-03-01T00:00:00Z", "maxConcurrency": 2}
    pipeline = {"pipelineReference": {"referenceName": "P"}, "parameters": {"p": parameter}}
    properties = {"type": "TumblingWindowTrigger", "pipeline": pipeline, "typeProperties": schedule | fields}
    return {"name": name, "properties": properties}


def _definitions() -> list[str]:
    needs = [
        {"type": "SelfDependencyTumblingWindowTriggerReference", "offset": "-P1M", "size": "7.00:00:00"},
        {"type": "TumblingWindowTriggerDependencyReference", "referenceTrigger": {"referenceName": "A"}},
    ]
    resource = _trigger("[format('{0}/A{1}', parameters('f'), copyIndex())]", "[variables('v').a[0]]") | {
        "type": "triggers",
        "copy": {"count": 2},
        "condition": "[less(dateTimeAdd('2026-01-01', 'P1D'), string(json('[3]')[0]))]",
    }
    nested = {"type": "deployments", "properties": {"template": {"resources": [resource]}}}
    template = {
        "contentVersion": "1",
        "parameters": {"f": {"type": "string"}, "s": {"type": "secureString", "defaultValue": "x"}},
        "variables": {"v": {"copy": [{"name": "a", "count": 2, "input": "[uri(parameters('s'), 'y')]"}]}},
    }
    documents = [
        _trigger("A", EXPRESSIONS[0], timeZone="Europe/Berlin", endTime="2026-04-01", retryPolicy={"count": 1}),
        {"value": [_trigger("A", 1), _trigger("B", {"type": "SecureString", "value": "x"}, dependsOn=needs)]},
        template | {"resources": [resource]},
        template | {"resources": [nested]},
    ]
    texts = [json.dumps(document, separators=(",", ":")) for document in documents]
    flat = texts[0].replace('"typeProperties":{', "")[:-1]
    return [*texts, flat, f"// a\n{texts[0][:-1]},/* b */}}", f"/**/{texts[2]}"]


def main() -> None:
    calls = [f"{name}(" for name in WindowScope.functions | TemplateScope.functions]
    keys = [f'"{key}":' for key in (*Schedule.spellings().values(), "resources", "templateLink", "value")]
    targets = {
        "timespan": (timespan, TIMESPANS, [*"PTYMWDHS:.-", "99999999"]),
        "expression": (expression, EXPRESSIONS, [*calls, "@{", "''", "?.", "null", "true", "'o'", "fffffff"]),
        "definition": (definition, _definitions(), [*calls, *keys, *TIMESPANS, "null", "[]", "{}", "\\ud800"]),
    }
    if len(sys.argv) != 3 or sys.argv[1] not in targets or not sys.argv[2].isdigit():
        sys.exit(__doc__)
    target, seeds, words = targets[sys.argv[1]]
    corpus, dictionary = FOLDER / "corpus", FOLDER / "dictionary"
    corpus.mkdir()
    for position, seed in enumerate(seeds):
        (corpus / str(position)).write_text(seed)
        target(seed.encode())  # so that imports and caches are not timed
    dictionary.write_text("".join(f"{json.dumps(word)}\n" for word in (*words, *NUMBERS)))
    options = [f"-max_total_time={sys.argv[2]}", "-timeout=2", f"-dict={dictionary}", f"-artifact_prefix={FOLDER}/"]
    atheris.Setup([sys.argv[0], *options, str(corpus)], target)
    atheris.Fuzz()


if __name__ == "__main__":
    main()

"""The `validate`, `apply` and `check` commands."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from twmonitor import environment
from twmonitor.cli.lifecycle import report_starts
from twmonitor.cli.terminal import (
    actor,
    confirm,
    connect,
    dry_run_option,
    json_option,
    note,
    print_json,
    say,
    warn,
    yes_option,
)
from windows import clock
from windows.definitions.findings import Findings, InvalidDefinitions
from windows.definitions.limits import BACKFILL_WITHOUT_ASKING, Limits
from windows.refusal import Refusal
from windows.wording import counted

if TYPE_CHECKING:
    from windows.definitions.project import Project
    from windows.operations.apply import ApplyResult
    from windows.operations.backfills import Backfill

paths_argument = click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path)
)
parameters_option = click.option(
    "--parameters",
    metavar="FILE",
    type=click.Path(readable=False, path_type=Path),
    help="An ARM parameters file for the templates, in place of the one beside each.",
)


@click.command()
@paths_argument
@parameters_option
@click.option("--adf", is_flag=True, help="Also reject what Data Factory would.")
@json_option
def validate(paths: Sequence[Path], parameters: Path | None, adf: bool, as_json: bool) -> None:
    """Check trigger files and pipelines.toml, and change nothing.

    A PATH is a file, or a folder to search recursively.
    """
    project = _validated(paths, environment.limits()._replace(adf=adf), parameters)
    findings = project.findings
    if as_json:
        report = {
            "triggers": [entry.name for entry in project.triggers.values()],
            "pipelines": [entry.name for entry in project.pipelines.values()],
            "errors": [error.to_json() for error in findings.errors],
            "warnings": [warning.to_json() for warning in findings.warnings],
            "skipped": [trigger.to_json() for trigger in project.skipped],
        }
        print_json(report)
        _report(Findings(), project.notices)
        click.get_current_context().exit(1 if findings.errors else 0)
    _report(findings, project.notices)
    if findings.errors:
        raise Refusal(f"Found {counted(len(findings.errors), 'error')}.")
    say(f"Valid: {_contents(project)}.")


@click.command()
@paths_argument
@parameters_option
@click.option("--start", is_flag=True, help="Also start each new trigger, unless its file says Stopped.")
@click.option(
    "--backfill",
    is_flag=True,
    help=f"Allow an edit or a start to make more than {BACKFILL_WITHOUT_ASKING:,} windows due.",
)
@click.option("--prune", is_flag=True, help="Stop and archive the triggers that are no longer in these paths.")
@click.option(
    "--project", metavar="NAME", help="The project that the files are of. Default: git's origin, or the folder."
)
@dry_run_option
@yes_option
def apply(
    paths: Sequence[Path],
    parameters: Path | None,
    start: bool,
    backfill: bool,
    prune: bool,
    project: str | None,
    dry_run: bool,
    yes: bool,
) -> None:
    """Store triggers and pipelines, all or nothing, and print what changed.

    A PATH is a file, or a folder to search recursively.
    """
    limits = environment.limits()
    connect()
    from windows.operations import apply as operation
    from windows.operations.backfills import TooManyDue
    from windows.operations.consent import Consent, NeedsConsent

    def store(consent: Consent) -> ApplyResult:
        try:
            return operation.apply(
                paths,
                actor(),
                clock.now(),
                dry_run,
                limits=limits,
                start=start,
                consent=consent,
                parameters=parameters,
                project_name=project,
                prune=prune,
            )
        except InvalidDefinitions as invalid:
            _report(invalid.findings)
            raise Refusal(f"Found {counted(len(invalid.findings.errors), 'error')}. Nothing was stored.") from None
        except NeedsConsent as refusal:
            raise _backfill_refusal(
                refusal.backfill, f"{refusal}\nNothing was stored.\nTo agree, add --backfill."
            ) from None
        except TooManyDue as refusal:
            raise _backfill_refusal(refusal.backfill, f"{refusal}\nNothing was stored.") from None

    consent = Consent(backfill=backfill, partial_input=yes)
    applied = store(consent)
    _report(applied.project.findings, applied.project.notices)
    # Each try asks afresh, so an edit that lands while a person is reading is not overwritten unseen.
    while applied.questions or applied.needs_partial_input:
        _show_questions(applied)
        if dry_run:
            note("Without --dry-run, this asks first.")
            break
        if applied.questions:
            confirm("Go ahead?", yes=yes)
            consent = replace(consent, questions=(*consent.questions, *applied.questions))
        if applied.needs_partial_input:
            confirm("Start on partial input all the same?", yes=yes)
            consent = replace(consent, partial_input=True)
        applied = store(consent)
    _print_changes(applied, prune, dry_run)
    for released in applied.backfills:
        say(f"{released}{'' if backfill else ', which needs --backfill'}.")
    report_starts(applied.starts, backfill=backfill, dry_run=dry_run)
    added = sum(change.is_new and change.kind == "trigger" for change in applied.changes)
    if added > len(applied.starts) and not dry_run:
        note("A new trigger is stopped until `twmonitor start` starts it.")


@click.command()
@click.argument("pipelines", nargs=-1, metavar="[PIPELINE]...")
def check(pipelines: tuple[str, ...]) -> None:
    """Check the connection to Data Factory, and that it has each pipeline. Starts nothing."""
    connect()
    from windows.operations.factory_check import check_factories

    problems = 0
    for factory, pipeline, problem in check_factories(pipelines):
        if pipeline:
            say(f"  {pipeline}: {problem or 'found'}")
        else:
            say(f"Factory {factory}: {problem or 'signed in, and found'}")
        problems += bool(problem)
    if problems:
        raise Refusal(f"Found {counted(problems, 'problem')}.")


def _backfill_refusal(backfill: Backfill | None, message: str) -> Refusal:
    if backfill and not backfill.is_edit:
        message += "\nTo begin later, apply without --start and then use `twmonitor start --from TIME`."
    return Refusal(message)


def _validated(paths: Sequence[Path], limits: Limits, parameters: Path | None) -> Project:
    if environment.has_database():
        from twmonitor.boot import boot
        from twmonitor.storage.schema import OlderDatabase

        try:
            boot(upgrade_sqlite=False)  # people validate before they upgrade
        except OlderDatabase:
            note("Only the files were checked, since the database is older than this version of twmonitor.")
        else:
            from windows.operations import apply as operation

            return operation.validate(paths, limits, parameters)
    from windows.definitions.checks import check_project
    from windows.definitions.project import read_project
    from windows.definitions.stored import StoredDefinitions

    project = read_project(paths, limits, parameters)
    check_project(project, StoredDefinitions())
    return project


def _report(findings: Findings, notices: Sequence[str] = ()) -> None:
    for notice in notices:
        note(notice)
    for warning in findings.warnings:
        warn(str(warning))
        for line in warning.snippet.splitlines():
            note(f"    {line}")
    for error in findings.errors:
        note(str(error))
        for line in error.snippet.splitlines():
            note(f"    {line}")


def _show_questions(applied: ApplyResult) -> None:
    for question in applied.questions:
        note(f"{question.text} {question.effect}".rstrip())
        for detail in question.details:
            note(f"  {detail}")


def _print_changes(applied: ApplyResult, prune: bool, dry_run: bool) -> None:
    for old, new in applied.renamed:
        say(f"{'Would rename' if dry_run else 'Renamed'} trigger {old} to {new}.")
    for name in applied.restored:
        say(f"{'Would restore' if dry_run else 'Restored'} trigger {name}, stopped and with its history.")
    added, changed = ("Would add", "Would change") if dry_run else ("Added", "Changed")
    for change in applied.changes:
        say(f"{added} {change.kind} {change.name}." if change.is_new else f"{changed} {change.kind} {change.name}:")
        for difference in change.differences:
            say(f"  {difference}")
    if not (applied.changes or applied.renamed or applied.restored or (prune and applied.gone)):
        say(f"No changes: {_contents(applied.project)} already stored.")
    for name in applied.gone:
        if prune:
            say(f"{'Would archive' if dry_run else 'Archived'} trigger {name}.")
        else:
            say(f"Trigger {name} is no longer in these files. It is left as it is: --prune stops and archives it.")
    if prune:
        note(f"Pruning looked at what came from these paths of the project {applied.project_name}.")


def _contents(project: Project) -> str:
    return f"{counted(len(project.triggers), 'trigger')} and {counted(len(project.pipelines), 'pipeline')}"

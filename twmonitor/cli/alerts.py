"""The `alert` commands: testing destinations, and listing or discarding undelivered alerts."""

from uuid import uuid4

import click

from twmonitor import environment
from twmonitor.cli.terminal import connect, json_option, note, print_json, say, table, warn
from windows import clock
from windows.refusal import Refusal
from windows.timing import format_time
from windows.wording import counted


@click.group()
def alert() -> None:
    """Test the alert destinations, and see what is undelivered."""


@alert.command()
@click.option("--annotation", metavar="TEXT", help="Only where a trigger with this annotation would alert.")
def test(annotation: str | None) -> None:
    """Send a test alert to each destination, and say which triggers each route serves. It really pages."""
    connect()
    from monitoring.alerts.destinations import DeliveryError, read_destinations, routes_for, setting_name
    from monitoring.alerts.messages import Message
    from monitoring.models import AlertKind
    from twmonitor.links import console_address
    from windows.models import Graph

    if not (destinations := read_destinations(environment.text("ALERT_URLS"), environment.alert_routes())):
        raise Refusal("TWMONITOR_ALERT_URLS is not set. Set it to Apprise URLs, separated by spaces.")
    routes = {route for destination in destinations for route in destination.routes}
    tested = routes if annotation is None else routes_for([annotation], destinations)
    triggers = Graph.load().values()
    for route in sorted(tested) if len(routes) > 1 else ():
        served = sorted(trigger.name for trigger in triggers if route in routes_for(trigger.annotations, destinations))
        where = ", ".join(destination.name for destination in destinations if route in destination.routes)
        say(f"{setting_name(route)} ({where}) serves {', '.join(served) or 'no trigger'}.")
        if route and not served:
            warn(f"No trigger has an annotation that fits {setting_name(route)}. Check the spelling of both.")
    destinations = [destination for destination in destinations if destination.routes & tested]
    lines = ["Nothing is wrong. Alerts about incidents will arrive here."]
    message = Message(
        AlertKind.OPENED, "Test alert from twmonitor", lines, f"{console_address()}/", f"twmonitor-{uuid4()}"
    )
    failures = 0
    for destination in destinations:
        try:
            destination.send(message)
            say(f"{destination.name}: sent.")
        except DeliveryError as error:
            note(f"{destination.name}: not sent. {error}")
            failures += 1
    if failures:
        raise Refusal(f"{failures} of {counted(len(destinations), 'destination')} did not get the test alert.")


@alert.command()
@json_option
def pending(as_json: bool) -> None:
    """List the alerts that have not been delivered yet, oldest first."""
    connect()

    from monitoring.alerts.outbox import undelivered

    now = clock.now()
    rows = [
        {
            "destination": waiting.destination,
            "incident": waiting.incident_id,
            "news": waiting.news,
            "title": waiting.title,
            "since": format_time(waiting.created_at),
            "failures": waiting.failures,
            "why": "The incident is muted." if waiting.is_held(now) else waiting.error or "Not tried yet.",
        }
        for waiting in undelivered()
    ]
    if as_json:
        print_json(rows)
    elif rows:
        table([name.upper() for name in rows[0]], [[*row.values()] for row in rows])
    else:
        note("No alert is waiting.")


@alert.command()
@click.argument("destination")
def discard(destination: str) -> None:
    """Drop the undelivered alerts of a DESTINATION that is gone for good."""
    connect()
    from monitoring.alerts import outbox

    say(f"Discarded {counted(outbox.discard(destination), 'alert')}.")

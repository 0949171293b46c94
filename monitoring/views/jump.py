"""What the quick jump offers for the text typed so far."""

import re
from typing import NamedTuple

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from monitoring.people.access import ConsoleRequest, requires
from monitoring.people.rights import Right
from monitoring.places import places_at
from monitoring.runs.filters import with_run
from windows import clock
from windows.diagnosis import Survey
from windows.models import Trigger
from windows.names import name_key

MOST = 10
RUN_ID = re.compile("[0-9a-f]{8}[0-9a-f-]{0,28}")


class Page(NamedTuple):
    title: str
    route: str
    right: Right = Right.READ


PAGES = [
    Page("Overview", "home"),
    Page("Trigger runs", "runs"),
    Page("Timeline", "timeline"),
    Page("Triggers", "triggers"),
    Page("Dependency graph", "trigger-graph"),
    Page("Incidents", "incidents"),
    Page("Batches", "batches"),
    Page("Workers", "workers"),
    Page("Audit log", "audit"),
    Page("New trigger", "trigger-new", Right.EDIT_TRIGGERS),
    Page("Password and tokens", "account"),
    Page("Users", "users", Right.MANAGE_USERS),
]


@requires(Right.READ)
def jump(request: ConsoleRequest) -> HttpResponse:
    survey, typed = Survey(clock.now()), request.GET.get("q", "")
    text = name_key(typed)
    words = text.split()

    def fits(key: str) -> bool:
        return all(word in key for word in words)

    def rank(trigger: Trigger) -> tuple[bool, bool, bool, str]:
        return trigger.key != text, bool(trigger.archived_at), not trigger.key.startswith(text), trigger.key

    triggers = sorted((each for each in survey.graph.values() if words and fits(each.key)), key=rank)
    runs = with_run(text) if RUN_ID.fullmatch(text) else {}
    pages = [
        {"title": page.title, "address": reverse(page.route)}
        for page in PAGES
        if fits(name_key(page.title)) and request.user.may(page.right)
    ]
    context = {
        "survey": survey,
        "typed": typed,
        "places": places_at(survey.graph, [(pk, index) for pk in runs for index in runs[pk]][:MOST]),
        "triggers": triggers[:MOST],
        "others": max(len(triggers) - MOST, 0),
        "pages": pages,
    }
    return render(request, "monitoring/jump/found.html", context)

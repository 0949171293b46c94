import json
import smtplib
from email import message_from_string, policy
from unittest.mock import MagicMock

import pytest

from monitoring.alerts.destinations import read_destinations
from monitoring.alerts.messages import Message, compose_message
from monitoring.models import Alert, AlertKind
from windows.refusal import Refusal

KEY, UUID = "a" * 32, "12345678-1234-4234-8234-123456789abc"
ODD = Alert(
    incident_id=1,
    news=AlertKind.OPENED,
    title="@everyone [a](b) load_raw\r\nBcc: x failed",
    text="<!channel> <at>ada</at> <b>*bold*</b> &lt;",
)


def send(url, message):
    read_destinations(url)[0].send(message)


@pytest.mark.parametrize(
    ("url", "word"),
    [
        ("pagerduty://routing@key?action=trigger&dedup=mine", "resolve"),
        (f"amonit://{KEY}@acme", "resolve"),
        (f"firehydrant://{KEY}", "closed"),
        (f"goalert://127.0.0.1/{UUID}", "close"),
        (f"ilert://{KEY}", "resolve"),
        (f"incidentio://{'A' * 26}/{KEY}", "resolved"),
        (f"opsimate://{KEY}@127.0.0.1", "resolved"),
        (f"pagertree://int_{KEY[:10]}", "resolve"),
        (f"signl4://{KEY}", "resolved"),
        (f"victorops://routing@{KEY}", "recovery"),
        (f"squadcast://{KEY}", "resolve"),
        (f"teampager://1234567890/tpwh_{KEY}", "resolved"),
    ],
)
def test_a_paging_service_resolves_the_page_that_it_opened(any_service, url, word):
    for news in (AlertKind.OPENED, AlertKind.CLEARED):
        send(url, Message(news, "Load failed", ["x" * 3000], "http://console/", "page-7"))
    opened, cleared = (json.dumps(each).lower() for each in any_service.messages)
    assert '"page-7"' in opened
    assert '"page-7"' in cleared
    assert f'"{word}"' in cleared
    assert f'"{word}"' not in opened


def test_a_message_is_cut_to_what_the_service_takes_and_keeps_its_link(any_service):
    send("pagerduty://routing@key", Message(AlertKind.OPENED, "Load failed", ["x" * 3000], "http://console/", "1"))
    summary = any_service.messages[0]["payload"]["summary"]
    assert len(summary) <= 1024
    assert summary.endswith("…\nhttp://console/")


def test_text_stays_text_in_slack(any_service):
    send("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", compose_message([ODD], "http://console", "1"))
    (message,) = any_service.messages
    assert message["mrkdwn"] is False
    assert message["attachments"][0]["title"].startswith("@\u200beveryone")
    assert message["attachments"][0]["text"].startswith("‹!channel› ‹at›ada‹/at› ‹b›*bold*‹/b› &amp;lt;")


def test_text_stays_text_in_teams(any_service):
    send(f"workflows://{any_service.address}/{KEY}/{KEY}", compose_message([ODD], "http://console", "1"))
    card = any_service.messages[0]["attachments"][0]["content"]
    title, body = (block["text"] for block in card["body"])
    assert title == "@\u200beveryone \\[a\\](b) load_raw  Bcc: x failed"
    assert "\\*bold\\*" in body
    assert "entities" not in card["msteams"]


@pytest.mark.parametrize("form", ["text", "html"])
def test_text_stays_text_in_mail(monkeypatch, form):
    monkeypatch.setattr(smtplib, "SMTP", server := MagicMock())
    server().sendmail.return_value = {}
    send(
        f"mailto://127.0.0.1?from=a@example.com&to=b@example.com&format={form}",
        compose_message([ODD], "http://console", "1"),
    )
    mail = message_from_string(server().sendmail.call_args.args[2], policy=policy.default)
    assert mail["Bcc"] is None
    assert mail["Subject"].endswith("Bcc: x failed")
    assert "<b>" not in mail.get_body().get_content()


@pytest.mark.parametrize("url", ["s3cret", "slak://s3cret", "slack://s3cret", "json://[s3cret", "json://"])
def test_a_wrong_url_is_refused_without_being_quoted(url, caplog):
    with pytest.raises(Refusal, match="URL number 2") as refusal:
        read_destinations(f"json://127.0.0.1/ {url}")
    assert "s3cret" not in f"{refusal.value} {caplog.text}"

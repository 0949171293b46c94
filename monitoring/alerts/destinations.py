"""The places that alerts go to. Apprise is imported only when there is one."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import pbkdf2_hmac
from threading import local
from typing import TYPE_CHECKING, NamedTuple

from monitoring.alerts.messages import Message
from monitoring.models import AlertKind
from windows.refusal import Refusal

if TYPE_CHECKING:
    from apprise import NotifyBase

# Apprise's paging plugins, and the attribute of each that says which page an event is about. Left to itself, the
# PagerDuty plugin sends every message as a new page, good news included.
_PAGE_KEYS = {
    "amonit": "alias",
    "firehydrant": "dedup",
    "goalert": "dedup",
    "ilert": "dedup",
    "incidentio": "dedup",
    "opsimate": "dedup",
    "pagerduty": "dedup",
    "pagertree": "thirdparty",
    "signl4": "external_id",
    "splunk": "entity_id",
    "squadcast": "dedup",
    "teampager": "dedup",
}
# These page on every message, or (Opsgenie, Jira) close only by a request id that a restart forgets.
_CANNOT_RESOLVE = {"betterstack", "jira", "lfgalarm", "opsgenie", "spike", "xmatters"}
# Apprise escapes a body for Markdown, but not a title. An underscore inside a word is no markup.
_MARKDOWN = re.compile(r"[\[\]`~*|]|(?<![^\W_])_|_(?![^\W_])")
# The attributes in which Apprise's plugins keep their recipients.
_RECIPIENT_LISTS = ("targets", "channels", "topics", "phone", "rooms", "users", "groups", "devices")
_COPIES = ("cc", "bcc")

DEFAULT_ROUTE = ""

_heard = local()


class DeliveryError(Exception):
    """Its text is safe to store and to show."""


class Recipient(NamedTuple):
    label: str  # an e-mail address, or else a number: other services' targets can be secrets
    attribute: str
    value: object


@dataclass(frozen=True)
class Destination:
    name: str
    service: str
    url: str = field(repr=False)
    routes: frozenset[str] = frozenset([DEFAULT_ROUTE])
    recipient: Recipient | None = field(default=None, repr=False)  # one of several that its URL names

    @property
    def pages(self) -> bool:
        return self.service in _PAGE_KEYS or self.service in _CANNOT_RESOLVE

    @property
    def resolves(self) -> bool:
        return self.service in _PAGE_KEYS

    @property
    def takes_clearings(self) -> bool:
        return self.service not in _CANNOT_RESOLVE

    def send(self, message: Message) -> None:
        from apprise import NotifyFormat, NotifyType

        plugin, title = _plugin(self.url), message.title
        if plugin is None:
            raise DeliveryError("Apprise can no longer load its URL.")
        if self.recipient:
            _keep_only(plugin, self.recipient)
        if self.resolves:
            vars(plugin).update({_PAGE_KEYS[self.service]: message.page, "action": "map"})
        if plugin.title_maxlen > 0 and plugin.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN:
            title = _MARKDOWN.sub(r"\\\g<0>", title)
        # Where a service has no title, Apprise puts it in the body.
        room = plugin.body_maxlen - (0 if plugin.title_maxlen > 0 else len(title) + 2)
        kind = {AlertKind.CLEARED: NotifyType.SUCCESS, AlertKind.BLOCKED: NotifyType.WARNING}.get(
            message.news, NotifyType.FAILURE
        )
        _heard.status = None
        try:
            is_sent = plugin.notify(body=message.body(room), title=title, notify_type=kind, body_format="text")
        except Exception as error:  # its text may quote the URL
            raise DeliveryError(f"Apprise raised {type(error).__name__}.") from None
        if not is_sent:
            status = _heard.status
            raise DeliveryError(
                f"It answered HTTP {status}." if status else "It did not answer, or refused the message."
            )


def read_destinations(urls: str, routed: Mapping[str, str] | None = None) -> list[Destination]:
    """`routed` holds more URLs, by the ending of their variable's name. A URL given twice is one destination."""
    if routed and not urls.split():
        raise Refusal(
            f"{setting_name(min(routed))} is set, but TWMONITOR_ALERT_URLS is not. "
            "Set that too: it gets every incident that no annotation routes."
        )
    found: dict[str, Destination] = {}
    for ending, text in {**(routed or {}), DEFAULT_ROUTE: urls}.items():
        for position, url in enumerate(text.split(), 1):
            if (plugin := _plugin(url)) is None:
                raise Refusal(
                    f"{setting_name(ending)}: Apprise cannot use URL number {position}. Separate URLs with spaces, "
                    "and write each like slack://TOKEN_A/TOKEN_B/TOKEN_C or jsons://HOST/PATH."
                )
            service = type(plugin).__module__.split(".")[2].removeprefix("custom_")
            # The same on every machine. Slow and short, so that it is no help in guessing a password in the URL.
            name = f"{service}-{pbkdf2_hmac('sha256', url.encode(), b'twmonitor', 50_000, 4).hex()}"
            for destination in _one_for_each_recipient(Destination(name, service, url), plugin):
                routes = found[destination.name].routes if destination.name in found else frozenset()
                found[destination.name] = replace(destination, routes=routes | {route_of(ending)})
    return list(found.values())


def _one_for_each_recipient(whole: Destination, plugin: "NotifyBase") -> list[Destination]:
    """Apprise gives one answer for all of a URL's recipients, so a dead one would fail the rest."""
    # A paging service's targets are the responders of one page.
    several = [] if whole.pages else _recipients(plugin)
    split = [replace(whole, name=f"{whole.name}-{recipient.label}", recipient=recipient) for recipient in several]
    return split or [whole]


def _recipients(plugin: "NotifyBase") -> list[Recipient]:
    """Empty if there is just one, or if the plugin reaches them all with one request."""
    found = [(name, target) for name in _recipient_lists(plugin) for target in getattr(plugin, name)]
    if len(found) != len(plugin):
        return []
    if type(plugin).__name__ == "NotifyEmail":
        direct = [target[1] for _, target in found]
        copied = [address for name in _COPIES for address in sorted(getattr(plugin, name))]
        labelled = [Recipient(address, "targets", (False, address)) for address in dict.fromkeys(direct + copied)]
    else:
        labelled = [Recipient(str(number), *recipient) for number, recipient in enumerate(found, 1)]
    return labelled if len(labelled) > 1 else []


def _keep_only(plugin: "NotifyBase", recipient: Recipient) -> None:
    for name in _recipient_lists(plugin):
        setattr(plugin, name, [recipient.value] if name == recipient.attribute else [])
    for name in _COPIES:
        # Where copies are not recipients of their own, they go with the first.
        if getattr(plugin, name, None) and recipient.label != "1":
            setattr(plugin, name, set())


def _recipient_lists(plugin: "NotifyBase") -> list[str]:
    return [name for name in _RECIPIENT_LISTS if isinstance(vars(plugin).get(name), list)]


def route_of(annotation: object) -> str:
    """The annotation "team:finance" is routed by TWMONITOR_ALERT_URLS_TEAM_FINANCE."""
    return "_".join(re.findall(r"[^\W_]+", str(annotation))).upper()


def setting_name(route: str) -> str:
    return f"TWMONITOR_ALERT_URLS_{route}".removesuffix("_")


def routes_for(annotations: Iterable[object], destinations: Sequence[Destination]) -> set[str]:
    """The routes for a trigger's annotations, or the default route if none of them has one."""
    known = {route for destination in destinations for route in destination.routes} - {DEFAULT_ROUTE}
    return known.intersection(map(route_of, annotations)) or {DEFAULT_ROUTE}


def _plugin(url: str) -> "NotifyBase | None":
    from apprise import Apprise, AppriseAsset

    # It quotes URLs in what it logs.
    logging.getLogger("apprise").addFilter(_keep_only_status)
    asset = AppriseAsset(app_id="twmonitor", app_desc="twmonitor", image_url_mask="", image_url_logo="")
    try:
        return Apprise.instantiate(url, asset)
    except ValueError:
        return None


def _keep_only_status(record: logging.LogRecord) -> bool:
    """Apprise says why a send failed only in its log."""
    if match := re.search(r"error=(\d{3})\b", record.getMessage()):
        _heard.status = match[1]
    return False

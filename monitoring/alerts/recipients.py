"""Splitting a URL that names several recipients. Apprise gives one answer for all, so a dead one fails the rest."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from apprise import NotifyBase

# The attributes in which Apprise's plugins keep them.
_LISTS = ("targets", "channels", "topics", "phone", "rooms", "users", "groups", "devices")
_COPIES = ("cc", "bcc")


class Recipient(NamedTuple):
    label: str  # an e-mail address, or else a number: other services' targets can be secrets
    attribute: str
    value: object


def recipients(plugin: "NotifyBase") -> list[Recipient]:
    """Empty if there is just one, or if the plugin reaches them all with one request."""
    found = [(name, target) for name in _lists(plugin) for target in getattr(plugin, name)]
    if len(found) != len(plugin):
        return []
    if _is_email(plugin):
        direct = [target[1] for _, target in found]
        copied = [address for name in _COPIES for address in sorted(getattr(plugin, name))]
        labelled = [Recipient(address, "targets", (False, address)) for address in dict.fromkeys(direct + copied)]
    else:
        labelled = [Recipient(str(number), *recipient) for number, recipient in enumerate(found, 1)]
    return labelled if len(labelled) > 1 else []


def keep_only(plugin: "NotifyBase", recipient: Recipient) -> None:
    for name in _lists(plugin):
        setattr(plugin, name, [recipient.value] if name == recipient.attribute else [])
    for name in _COPIES:
        # Where copies are not recipients of their own, they go with the first.
        if getattr(plugin, name, None) and recipient.label != "1":
            setattr(plugin, name, set())


def _lists(plugin: "NotifyBase") -> list[str]:
    return [name for name in _LISTS if isinstance(vars(plugin).get(name), list)]


def _is_email(plugin: "NotifyBase") -> bool:
    return type(plugin).__name__ == "NotifyEmail"

"""Links that lead to wherever the console is being served."""

import logging
import re

from twmonitor import environment

_ADDRESS_FILE = "console-address"


def remember_console(url: str) -> None:
    """A later `user link` is another process, which cannot see this one's --host and --port."""
    (environment.home() / _ADDRESS_FILE).write_text(url)


def console_address() -> str:
    from django.conf import settings

    remembered = environment.home() / _ADDRESS_FILE
    return remembered.read_text() if remembered.exists() and not environment.text("BASE_URL") else settings.BASE_URL


def sign_in_link(name: str, actor: str = "") -> str:
    from monitoring.accounts.users import sign_in_path

    return console_address() + sign_in_path(name, actor=actor)


class HideSignInLinks(logging.Filter):
    """A failed request is logged with its path, and a link whose request failed still works."""

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = re.sub(r"/sign-in/[\w-]+", "/sign-in/***", record.getMessage()), ()
        return True

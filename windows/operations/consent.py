"""What a person has to agree to before a start, an edit or a stop goes ahead.

An operation checks the `Consent` under its lock. The command line, the API and the console fill one in from flags,
fields or tick boxes, and on `NeedsConsent` they say which of those to give.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from windows.definitions.limits import BACKFILL_WITHOUT_ASKING
from windows.models import Trigger
from windows.operations.backfills import Backfill, backfill_size
from windows.refusal import Refusal


@dataclass(frozen=True)
class Question:
    """Something that `apply` does only if a person agrees, such as overwriting an edit made in the console."""

    text: str
    details: tuple[str, ...] = ()
    effect: str = field(default="", compare=False)  # a count in it may grow while the person reads


class NeedsConsent(Refusal):
    """It lacks consent to `backfill`, to `partial_input`, to both or, if neither is set, to waking a trigger."""

    def __init__(self, message: str, backfill: Backfill | None = None, partial_input: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.backfill, self.partial_input = backfill, partial_input


class StopsChanged(Refusal):
    """A trigger was started or stopped, or its stop was changed, while the person was deciding."""


def stops_digest(triggers: Iterable[Trigger]) -> str:
    """It changes when one of them starts or stops, or its stop gets another end, owner or reason."""
    stops = sorted(
        (trigger.pk, str(trigger.state), str(trigger.resume_at), trigger.stopped_by, trigger.state_reason)
        for trigger in triggers
    )
    return sha256(repr(stops).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Consent:
    backfill: bool = False  # to making over 1,000 windows due at once
    backfill_shown: int | None = None  # the size that the person saw: the consent lapses once it is 1,000 larger
    partial_input: bool = False  # to windows whose dependencies reach back before an upstream's first window
    wake: bool = False  # to the end of a maintenance starting a trigger that somebody else left stopped
    stops_shown: str | None = None  # the `stops_digest` of the triggers as the person saw them
    questions: tuple[Question, ...] = ()  # those of `apply` that the person has answered with yes

    def check(self, backfills: Iterable[Backfill], partial_input: Sequence[str] = ()) -> None:
        """Refuse unless this covers these backfills and these warnings of partial input."""
        large = [backfill for backfill in backfills if backfill.is_large]
        warnings = () if self.partial_input else partial_input
        if large and not self.backfill:
            raise NeedsConsent(large[0].ask_for_consent(), large[0], warnings)
        shown, size = self.backfill_shown, backfill_size(large)
        if shown is not None and size > shown + BACKFILL_WITHOUT_ASKING:
            raise Refusal(f"The backfill has grown from {shown:,} windows to {size:,}, so nothing was started.")
        if warnings:
            raise NeedsConsent("Some windows would run on partial input or none.", partial_input=warnings)

    def check_stops(self, triggers: Iterable[Trigger]) -> None:
        if self.stops_shown not in (None, stops_digest(triggers)):
            raise StopsChanged(
                "A trigger was started or stopped meanwhile, or its stop was changed, so nothing was done. "
                "Check how it stands now, then try again."
            )


NO_CONSENT = Consent()

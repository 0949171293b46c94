from django.db.models import F
from django.db.models.functions import Length

from windows.models import LogChunk
from windows.runners.job import Job
from windows.runners.output import HEAD, TAIL, Chunk


def save_output(job: Job) -> list[Chunk]:
    """Store what is new, and drop the middle of a long log. Once committed, mark the chunks returned as saved."""
    chunks = job.output.unsaved()
    if chunks:
        rows = [LogChunk(attempt_id=job.attempt_id, position=position, data=data) for position, data in chunks]
        LogChunk.objects.bulk_create(rows, ignore_conflicts=True)
        tail_begins = chunks[-1].position + len(chunks[-1].data) - TAIL
        if tail_begins > HEAD:
            middle = LogChunk.objects.filter(attempt=job.attempt_id, position__gte=HEAD, position__lt=tail_begins)
            middle.alias(ends=F("position") + Length("data")).filter(ends__lte=tail_begins).delete()
    return chunks

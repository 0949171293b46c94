from django.db import connection
from django.db.models import F
from django.db.models.functions import Length

from windows.models import LogChunk
from windows.runners.job import Job
from windows.runners.output import HEAD, TAIL, Chunk

# It adds nothing if the database does not know the attempt, whose id may by now be another's.
_INSERT = (
    'INSERT INTO windows_logchunk (attempt_id, "position", data) '
    "SELECT id, %s, %s FROM windows_attempt WHERE id = %s AND token = %s ON CONFLICT DO NOTHING"
)


def save_output(job: Job) -> list[Chunk]:
    """Store what is new, and drop the middle of a long log. Once committed, mark the chunks returned as saved."""
    chunks = job.output.unsaved()
    if chunks:
        with connection.cursor() as cursor:
            for position, data in chunks:
                cursor.execute(_INSERT, [position, data, job.attempt_id, job.token])
        tail_begins = chunks[-1].position + len(chunks[-1].data) - TAIL
        if tail_begins > HEAD:
            ours = LogChunk.objects.filter(attempt=job.attempt_id, attempt__token=job.token)
            middle = ours.filter(position__gte=HEAD, position__lt=tail_begins)
            middle.alias(ends=F("position") + Length("data")).filter(ends__lte=tail_begins).delete()
    return chunks

import socket
from io import StringIO
from pathlib import Path

LARGEST = 1_000_000


def read_env_file(path: str) -> dict[str, str]:
    """Raises ValueError with the host and the path, and never with the file's contents."""
    from dotenv.parser import parse_stream

    where = f"Could not start on {socket.gethostname()}: the env_file {path}"
    try:
        if Path(path).stat().st_size > LARGEST:
            raise ValueError(f"{where} is over {LARGEST:,} bytes.")
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ValueError(f"{where} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{where} is not UTF-8. Save it as UTF-8.") from None
    values = {}
    for key, value, original, has_error in parse_stream(StringIO(text)):
        if has_error or (key and (value is None or "\0" in key + value)):
            line = original.line + original.string[: -len(original.string.lstrip())].count("\n")
            raise ValueError(f"{where} has a mistake on line {line}. Write NAME=value, and close any quotes.")
        if key and value is not None and not key.startswith("TWMONITOR_"):
            values[key] = value
    return values

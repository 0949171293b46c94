""".NET's date and time formats, as its en-US culture writes them. A time with no zone has no "Z"."""

import re
from datetime import datetime

MAX_LENGTH = 200

_ROUND_TRIP = "yyyy-MM-ddTHH:mm:ss.fffffffK"
_LONG_DATE = "dddd, MMMM d, yyyy"
_STANDARD = {
    "d": "M/d/yyyy",
    "D": _LONG_DATE,
    "f": f"{_LONG_DATE} h:mm tt",
    "g": "M/d/yyyy h:mm tt",
    "G": "M/d/yyyy h:mm:ss tt",
    "s": "yyyy-MM-ddTHH:mm:ss",
    "t": "h:mm tt",
    "T": "h:mm:ss tt",
    "u": "yyyy-MM-dd HH:mm:ssZ",
    **dict.fromkeys("FU", f"{_LONG_DATE} h:mm:ss tt"),
    **dict.fromkeys("mM", "MMMM d"),
    **dict.fromkeys("oO", _ROUND_TRIP),
    **dict.fromkeys("rR", "ddd, dd MMM yyyy HH:mm:ss 'GMT'"),
    **dict.fromkeys("yY", "MMMM yyyy"),
}
_PIECE = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[\\%].|([A-JL-Za-z])\1*|.""", re.DOTALL)
# strftime's names follow the process's locale.
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_LOOKALIKES = {"YYYY": "yyyy", "YY": "yy", "DD": "dd", "SS": "ss", "SSS": "fff"}


def pieces(pattern: str) -> list[str]:
    """The pattern's specifiers and literals. Raises ValueError for one that .NET refuses."""
    if len(pattern) > MAX_LENGTH:
        raise ValueError(f"a format has at most {MAX_LENGTH} characters. Join long text to the date with concat.")
    if len(pattern) == 1 and pattern not in _STANDARD:
        raise ValueError(f"'{pattern}' is not a standard format. Use 'o', 's' or 'u', or '%{pattern}' for one part.")
    found = [piece[0] for piece in _PIECE.finditer(_STANDARD.get(pattern, pattern or _STANDARD["G"]))]
    for piece in found:
        if piece in ("'", '"', "\\", "%"):
            raise ValueError(f"the format has a {piece} with nothing to end it. Write \\{piece} for the character.")
        if piece[0] in "fF" and len(piece) > 7:
            raise ValueError(f"a fraction of a second has at most seven digits. Write {piece[:7]}.")
    return found


def write(moment: datetime, pattern: str) -> str:
    text = ""
    for piece in pieces(pattern):
        part = _part(moment, piece.removeprefix("%"))
        text = text.removesuffix(".") if piece[0] == "F" and not part else text + part
    return text


def format_warnings(pattern: str) -> list[str]:
    """What a valid pattern says that its author is unlikely to mean."""
    found = pieces(pattern)
    notes = [
        f"{piece} is not a .NET format, and comes out as typed. Write {meant}."
        for piece, meant in _LOOKALIKES.items()
        if piece in found
    ]
    letters = "".join(piece[0] for piece in found if piece[0].isalpha())
    has_date, has_clock = set(letters) & set("yd"), set(letters) & set("Hhs")
    if re.search("ymd|dmy|^mdy", letters) or ("m" in letters and has_date and not has_clock):
        notes.append("mm is the minute. Write MM for the month.")
    if re.search("[Hh]M([sSt]|$)", letters):
        notes.append("MM is the month. Write mm for the minute.")
    if "h" in letters and "t" not in letters:
        notes.append("hh is the 12-hour clock, so 01:00 and 13:00 come out the same. Write HH, or add tt.")
    return notes


def _part(moment: datetime, piece: str) -> str:
    count = len(piece)
    match piece[0]:
        case "'" | '"':
            return re.sub(r"\\(.)", r"\1", piece[1:-1], flags=re.DOTALL)
        case "\\":
            return piece[1:]
        case "y":
            return str(moment.year % 100 if count < 3 else moment.year).zfill(count)
        case "M" | "d" if count > 2:
            name = _MONTHS.split()[moment.month - 1] if piece[0] == "M" else _DAYS.split()[moment.weekday()]
            return name[:3] if count == 3 else name
        case "M" | "d" | "H" | "h" | "m" | "s" as letter:
            numbers = (moment.month, moment.day, moment.hour, moment.hour % 12 or 12, moment.minute, moment.second)
            return str(numbers["MdHhms".index(letter)]).zfill(min(count, 2))
        case "f" | "F" as letter:
            digits = f"{moment.microsecond:06}0"[:count]
            return digits if letter == "f" else digits.rstrip("0")
        case "t":
            return ("AM" if moment.hour < 12 else "PM")[:count]
        case "K":
            return "Z" if moment.tzinfo else ""
        case "z":
            return {1: "+0", 2: "+00"}.get(count, "+00:00")
        case "g":
            return "A.D."
    return piece

"""Times as users write them: in settings, and in the names of recorded files."""

import contextlib
import re
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_IN_A_NAME = re.compile(
    r"(?<!\d)(20\d\d)[-_./]?(\d\d)[-_./]?(\d\d)[-_./T ]?(\d\d)[-_.:/h]?(\d\d)(?:[-_.:m]?(\d\d))?(Z?)", re.ASCII
)


def age(text: str) -> timedelta | None:
    """Such as `30d`."""
    found = re.fullmatch(r"([0-9]{1,4})([mhdw])", text)
    return timedelta(**{_UNITS[found[2]]: int(found[1])}) if found else None


def moment(text: str, zone: tzinfo = UTC) -> datetime:
    if (ago := age(text)) is not None:
        return datetime.now(UTC) - ago
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a date, a time such as 2027-01-31T06:00, or an age such as 7d") from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=zone)


def is_within(when: datetime, span: str, zone: tzinfo = UTC) -> bool:
    """`span` is `START/END`. Two times of day, such as `22:00/05:00`, mean every day."""
    start, slash, end = span.partition("/")
    if not slash:
        raise ValueError(f"{span!r} must have the form START/END")
    if re.fullmatch(r"\d\d:\d\d/\d\d:\d\d", span):
        first, last, clock = time.fromisoformat(start), time.fromisoformat(end), when.astimezone(zone).time()
        return first <= clock < last if first <= last else not last <= clock < first
    opens, closes = moment(start, zone), moment(end, zone)
    if closes <= opens:
        raise ValueError(f"{span!r} ends before it starts")
    return opens <= when < closes


def time_in_name(name: str, zone: tzinfo) -> datetime | None:
    """As in `2027-01-31T06-10.mp4`, `cam_20270131_061000.ts` or `2027/01/31/06/10.mp4`."""
    if found := _IN_A_NAME.search(name):
        with contextlib.suppress(ValueError):
            year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
            return datetime(year, month, day, hour, minute, second, tzinfo=UTC if found[7] else zone)
    return None


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as Europe/Berlin") from None


def _checked_span(span: str) -> str:
    is_within(datetime.now(UTC), span)
    return span


# YAML reads a date as an object, and these are kept as text so that an age is counted from each run.
Moment = Annotated[str, BeforeValidator(str), AfterValidator(lambda text: moment(text) and text)]
Span = Annotated[str, AfterValidator(_checked_span)]
Zone = Annotated[str, AfterValidator(lambda name: zone_named(name).key)]

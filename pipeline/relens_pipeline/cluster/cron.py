"""An ordinary cron line in a time zone, as KFP wants it: with seconds first, and in UTC."""

import itertools
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from croniter import croniter

from relens.errors import InputError
from relens.times import zone_named

_DAY = 24 * 60


def kfp_cron(cron: str, timezone: str, later: timedelta = timedelta(), now: datetime | None = None) -> str:
    """The line fires `later` than `cron` does at the zone's present offset. KFP has no zone for a single schedule."""
    minutes, hours, days, months, weekdays = _expanded(cron)
    offset = (now or datetime.now(UTC)).astimezone(_zone(timezone)).utcoffset() or timedelta()
    shift = (later - offset) // timedelta(minutes=1)
    moments = [60 * hour + minute + shift for hour in hours or range(24) for minute in minutes or range(60)]
    times, carries = {divmod(one % _DAY, 60) for one in moments}, {one // _DAY for one in moments}
    hours, minutes = (sorted(set(part)) for part in zip(*times, strict=True))
    carry, every_day = min(carries), not (days or months or weekdays)
    in_every_month = all(max(day, day + carry) <= 28 and day + carry >= 1 for day in days) and (days or not months)
    if len(times) != len(hours) * len(minutes) or not (
        every_day or (len(carries) == 1 and (not carry or in_every_month))
    ):
        raise InputError(f"No one cron line in UTC means {cron!r} in {timezone}; give it in UTC.")
    days, weekdays = [day + carry for day in days], sorted({(day + carry) % 7 for day in weekdays})
    fields = minutes if len(minutes) < 60 else [], hours if len(hours) < 24 else [], days, months, weekdays
    return " ".join(["0", *(",".join(map(str, field)) or "*" for field in fields)])


def next_firings(sent: str, timezone: str, now: datetime | None = None) -> list[datetime]:
    """The next three of a line from `kfp_cron`, in the zone."""
    firings = croniter(sent.partition(" ")[2], now or datetime.now(UTC)).all_next(datetime)
    return [one.astimezone(_zone(timezone)) for one in itertools.islice(firings, 3)]


def _expanded(cron: str) -> list[list[int]]:
    """Each field's values, or none for all."""
    try:
        fields, nth_weekday = croniter.expand(cron)
        if len(fields) != 5 or nth_weekday or any(letter in cron.split()[2].lower() for letter in "lw" if " " in cron):
            raise ValueError
        croniter(cron, datetime.now(UTC)).get_next()
        return [[] if field == ["*"] else list(map(int, field)) for field in fields]
    except ValueError:
        example = "minute, hour, day, month and weekday, as in '0 2 * * *'"
        raise InputError(f"{cron!r} is not a cron line that ever fires; it takes {example}.") from None


def _zone(name: str) -> ZoneInfo:
    try:
        return zone_named(name)
    except ValueError as error:
        raise InputError(f"{error}.") from None

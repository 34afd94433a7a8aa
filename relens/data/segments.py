"""Choosing which files of the footage to read, from their listing alone."""

import hashlib
import time
import zlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from relens.config import DataConfig
from relens.data.entries import Entry, Listing
from relens.data.files import is_video
from relens.data.listing import list_footage
from relens.data.volumes import DISK
from relens.progress import note
from relens.times import is_within, moment, time_in_name, zone_named

_RECENT_SECONDS, _WATCH_SECONDS = 10, 2
MARK_BYTES = 8


class Segment(NamedTuple):
    """A video or an image."""

    entry: Entry
    recorded: datetime
    """The time in its name, or else when it was written."""
    timed: bool
    """Whether its name has one."""
    mark: bytes
    """Stands for this very file: another name, size or content gives another."""


class Footage(NamedTuple):
    segments: list[Segment]
    """Those within the config's times that are whole."""
    newest: datetime | None
    listing: Listing


def list_segments(paths: Sequence[str], config: DataConfig) -> Footage:
    listing, zone = _joined([list_footage(path) for path in paths]), zone_named(config.timezone)
    stamps = [entry.stamp() for entry in listing.entries]
    lately = time.time() - _RECENT_SECONDS
    recent = [
        index
        for index, (entry, stamp) in enumerate(zip(listing.entries, stamps, strict=True))
        if entry.volume is DISK and is_video(entry.path) and stamp and stamp.modified > lately
    ]  # An object in a bucket appears whole.
    time.sleep(_WATCH_SECONDS * bool(recent))
    if growing := {index for index in recent if listing.entries[index].stamp() != stamps[index]}:
        note(f"Left {len(growing)} still being written for a later run, such as {listing.entries[min(growing)].name}.")

    segments = []
    for index, (entry, stamp) in enumerate(zip(listing.entries, stamps, strict=True)):
        if index not in growing:
            named, written = time_in_name(entry.name, zone), stamp.modified if stamp else 0
            mark = hashlib.blake2b(
                f"{entry.shown} {stamp and (stamp.size, stamp.tag)}".encode(), digest_size=MARK_BYTES
            )
            segments.append(Segment(entry, named or datetime.fromtimestamp(written, UTC), bool(named), mark.digest()))
    since, until = (text and moment(text, zone) for text in (config.since, config.until))
    wanted = [
        one
        for one in segments
        if (not since or one.recorded >= since)
        and (not until or one.recorded < until)
        and not any(is_within(one.recorded, span, zone) for span in config.exclude)
    ]
    return Footage(wanted, max((one.recorded for one in segments), default=None), listing)


def choose_segments(segments: list[Segment], config: DataConfig) -> list[Entry]:
    """Up to `data.segments` videos, spread over the hours of the day, and the images in the order to spread over."""
    videos = [one for one in segments if is_video(one.entry.path)]
    images = [one for one in segments if not is_video(one.entry.path)]
    if (count := config.segments) < len(videos):
        videos.sort(key=lambda one: (one.recorded.hour, zlib.crc32(one.entry.name.encode())))  # Days at random.
        videos = [videos[(2 * number + 1) * len(videos) // (2 * count)] for number in range(count)]
    if all(one.timed for one in images):
        images.sort(key=lambda one: one.recorded.hour)
    return [one.entry for one in images + videos]


def _joined(listings: list[Listing]) -> Listing:
    """One listing, with each file once, and with the clips of different inputs kept apart."""
    if len(listings) == 1:
        return listings[0]
    entries = {
        entry.shown: replace(entry, name=f"{number}/{entry.name}")
        for number, listing in enumerate(listings, start=1)
        for entry in listing.entries
    }
    return Listing("footage", list(entries.values()), skipped=[one for listing in listings for one in listing.skipped])

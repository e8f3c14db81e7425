"""Names time zones, so that a schema can store one whatever object or offsets gave it."""

import datetime
import zoneinfo
from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

# Many places keep the same clock. Of those that fit, the best known is the likeliest.
_WELL_KNOWN = (
    "Europe/London",
    "Europe/Berlin",
    "Europe/Athens",
    "America/New_York",
    "America/Chicago",
    "America/Denver",
    "America/Los_Angeles",
    "Australia/Sydney",
)
_SUMMER_TIME = pd.Timedelta(hours=1)


def name_of(zone: datetime.tzinfo, instants: pd.DatetimeIndex) -> str:
    """Name a zone object. One without a name is known by its clock at `instants`, in UTC."""
    # An object's own text will not do: that of a fixed offset may be "JST", or even "CET".
    if (fixed := zone.utcoffset(None)) is not None:
        return name_of_offset(fixed)
    # These are the texts of zoneinfo and pytz, and that of dateutil: tzfile('.../Asia/Tokyo').
    name = str(zone).removeprefix("tzfile('").removesuffix("')").rpartition("zoneinfo/")[2]
    if _is_known(name):
        return name
    if instants.empty:
        return "UTC"
    # Dates of one season would not show that the zone has summer time.
    last_year = pd.date_range(end=instants.max(), periods=365)
    instants = instants.append(last_year)
    # pandas cannot convert to every kind of zone object.
    offsets = [instant.astimezone(zone).utcoffset() for instant in instants.to_pydatetime()]
    return name_of_offsets(instants, pd.TimedeltaIndex(offsets))


def name_of_offsets(instants: pd.DatetimeIndex, offsets: pd.TimedeltaIndex) -> str:
    """Name the zone that has these offsets at these instants: UTC if they are of several places."""
    winter = offsets.min()
    summer = offsets.max()
    if winter == summer:
        return name_of_offset(summer)
    if summer - winter > _SUMMER_TIME:
        return "UTC"
    # Two instants rule out most places, and spare them the conversion of the whole column.
    telling = [offsets.argmin(), offsets.argmax()]
    for place in _places():
        zone = zoneinfo.ZoneInfo(place)
        may_fit = all(instants[j].tz_convert(zone).utcoffset() == offsets[j] for j in telling)
        if may_fit and np.array_equal(_offsets_in(zone, instants), offsets):
            return place
    # In summer time, midnight of either season keeps its day.
    return name_of_offset(summer)


def _offsets_in(zone: datetime.tzinfo, instants: pd.DatetimeIndex) -> pd.TimedeltaIndex:
    """Return how far a zone's clock is ahead of UTC at each instant."""
    return instants.tz_convert(zone).tz_localize(None) - instants.tz_convert(None)


def name_of_offset(offset: datetime.timedelta) -> str:
    """Name a zone without summer time, as in UTC+09:00."""
    return str(datetime.timezone(offset))


def _is_known(name: str) -> bool:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return True


def _places() -> Iterator[str]:
    yield from filter(_is_known, _WELL_KNOWN)
    yield from _all_places()


@cache
def _all_places() -> list[str]:
    # Names without a region, such as "localtime", are not the same on every machine.
    return sorted(name for name in zoneinfo.available_timezones() if "/" in name)

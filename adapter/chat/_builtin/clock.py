"""The time plugin."""

from datetime import date, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from adapter._importing.plugin import Plugin
from adapter._tools.function_tool import read_only
from adapter.errors import ArgumentError, did_you_mean

Zone = Annotated[str | None, "An IANA time zone, such as Asia/Tokyo. Leave it out for the local one."]


def time_plugin() -> Plugin:
    """The plugin `time`, whose tools are all read-only: `now`, `today`, `add_days` and `days_between`."""
    tools = (now, today, add_days, days_between)
    return Plugin.from_functions("time", tools, description="The current date and time, and sums with dates.")


@read_only
def now(zone: Zone = None) -> str:
    """Get the current time, with the date and the day of the week."""
    moment = _moment(zone)
    return f"{moment:%A}, {moment.isoformat(timespec='seconds')}"


@read_only
def today(zone: Zone = None) -> str:
    """Get today's date, as YYYY-MM-DD."""
    return _moment(zone).date().isoformat()


@read_only
def add_days(start: date, days: Annotated[int, "Negative for an earlier date."]) -> str:
    """Get the date that is a number of days after another, as YYYY-MM-DD."""
    try:
        return (start + timedelta(days)).isoformat()
    except OverflowError:
        raise ArgumentError("add_days", ["the date would be outside the years 1 to 9999"]) from None


@read_only
def days_between(start: date, end: date) -> int:
    """Count the days from one date to another."""
    return (end - start).days


def _moment(zone: str | None) -> datetime:
    try:
        return datetime.now(ZoneInfo(zone)) if zone else datetime.now().astimezone()
    except (KeyError, ValueError, OSError):
        hint = did_you_mean(zone or "", available_timezones())
        raise ArgumentError("time", [f"{zone!r:.80} is not an IANA time zone{hint}"]) from None

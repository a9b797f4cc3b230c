"""What the tools take."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StringConstraints, WithJsonSchema, model_validator

from wicketgate.argument_marks import Blankable
from wicketgate.tools import Arguments
from wicketgate_calendar.config import Address, ZoneName
from wicketgate_calendar.free_time import Weekday
from wicketgate_calendar.times import Time

LONGEST_TITLE = 200


def _check_title(title: str) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]", title):
        raise ValueError("must be one line, with no control characters")
    return title


Text = Annotated[str, Field(min_length=1, max_length=256), WithJsonSchema({"type": "string"})]
Clock = Annotated[str, Field(pattern=r"^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$"), WithJsonSchema({"type": "string"})]


class Nothing(Arguments):
    pass


class Window(Arguments):
    start_utc: Time
    end_utc: Time

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.end_utc <= self.start_utc:
            raise ValueError("endUtc must be after startUtc")
        return self


class Read(Window):
    calendar_id: Text
    cursor: Blankable[Text | None] = None


class Create(Window):
    calendar_id: Text
    title: Annotated[
        str,
        StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_TITLE),
        AfterValidator(_check_title),
    ]


class Invite(Arguments):
    calendar_id: Text
    event_id: Text
    etag: Text
    attendees: Annotated[
        tuple[Annotated[Address, WithJsonSchema({"type": "string"})], ...], Field(min_length=1, max_length=20)
    ]


class FindFree(Window):
    calendar_ids: Annotated[tuple[Text, ...], Field(min_length=1, max_length=10)]
    duration_minutes: Annotated[int, Field(ge=1, le=44_640)]
    time_zone: Annotated[
        ZoneName, WithJsonSchema({"type": "string", "description": "IANA name, for the working hours"})
    ]
    work_start: Blankable[Clock] = "09:00"
    work_end: Blankable[Clock] = "17:00"
    weekdays: Annotated[tuple[Weekday, ...], Field(min_length=1)] = ("mon", "tue", "wed", "thu", "fri")

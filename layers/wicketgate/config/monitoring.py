"""Settings of the alarms."""

from typing import Annotated

from pydantic import AfterValidator, Field

from wicketgate.config.base import Section, Text


def _check_address(address: str) -> str:
    name, _, host = address.partition("@")
    if not name or "." not in host or "@" in host or any(each.isspace() or each in "<>,;:" for each in address):
        raise ValueError("must be one bare e-mail address, such as security@example.com")
    return address


EmailAddress = Annotated[Text, AfterValidator(_check_address)]


class Monitoring(Section):
    """Who hears of an alarm. The alarms themselves cannot be turned off."""

    emails: tuple[EmailAddress, ...] = Field(
        (), description="Addresses to subscribe to the alarm topic. Each must confirm the e-mail that AWS sends it."
    )
    refusals_per_five_minutes: int = Field(
        50, ge=1, description="The number of refused calls and bad tokens, from all callers, that raises an alarm."
    )

"""Reads a CalDAV server's XML. The addresses in it are compared and shown to the operator, and never requested."""

import re
from urllib.parse import unquote, urljoin, urlsplit
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from wicketgate_calendar import ics as text
from wicketgate_calendar.backend import ProviderError, Resource
from wicketgate_calendar.events import event_id

_DAV, _CALDAV = "{DAV:}", "{urn:ietf:params:xml:ns:caldav}"
# Servers copy these from a description into their XML, which forbids them.
_NOT_XML = re.compile(
    rb"[\x01-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]|&#0*(?:[1-8]|1[124-9]|2\d|3[01]);|&#x0*(?i:[1-8bcef]|1[\da-f]);"
)


def responses_in(body: bytes) -> list[Element]:
    try:
        root = ElementTree.fromstring(_NOT_XML.sub(b" ", body), forbid_dtd=True)
    except (ElementTree.ParseError, ValueError, LookupError):
        raise ProviderError("its reply is not XML, or declares a DTD or entities") from None
    if root.tag != f"{_DAV}multistatus":
        raise ProviderError("its reply is not a list of events")
    return list(root.findall(f"{_DAV}response"))


def address_of(response: Element, calendar_url: str) -> str:
    try:
        return urljoin(calendar_url, (response.findtext(f"{_DAV}href") or "?").strip())
    except ValueError:
        raise ProviderError("it listed an event with a malformed address") from None


def path_within(address: str, calendar_url: str) -> str | None:
    """Empty for the calendar itself, and None for an address outside it."""
    place, own = urlsplit(address), urlsplit(calendar_url)
    path, collection = unquote(place.path), unquote(own.path)
    if place.hostname != own.hostname or not f"{path}/".startswith(collection) or "/../" in path:
        return None
    return path[len(collection) :].rstrip("/")


def is_calendar(response: Element) -> bool:
    return response.find(f".//{_DAV}resourcetype/{_CALDAV}calendar") is not None


def resource_in(response: Element, calendar_url: str) -> Resource | None:
    address = address_of(response, calendar_url)
    if (name := path_within(address, calendar_url)) is None:
        raise ProviderError("it listed an event outside the calendar; `wicketgate calendar login` names the right URL")
    if not name:
        # Stalwart says 404 of the calendar itself when nothing in it matches.
        status = response.findtext(f"{_DAV}status", " 200")
        if not re.search(r" (2\d\d|404)\b", status) or response.findtext(f".//{_CALDAV}calendar-data"):
            raise ProviderError("it left out some of the events")
        return None
    found = [each for each in response.findall(f"{_DAV}propstat") if " 200" in (each.findtext(f"{_DAV}status") or "")]
    etag, ics = (
        "".join(each.findtext(f"{_DAV}prop/{name}") or "" for each in found).strip()
        for name in (f"{_DAV}getetag", f"{_CALDAV}calendar-data")
    )
    return Resource(event_id(text.uid_of(text.lines_of(ics)) or address), etag[:202], ics)

"""Radicale as a WSGI app that takes any login."""

import logging
from pathlib import Path
from wsgiref.types import WSGIApplication

import httpx2
import radicale
import radicale.config

COLLECTION = "/ana/hosted/"
LOGIN = ("ana", "any")
http = httpx2.Client(timeout=30, trust_env=False)


def caldav_server(folder: Path) -> WSGIApplication:
    logging.getLogger("radicale").setLevel(logging.CRITICAL)
    settings = radicale.config.load()
    settings.update({"storage": {"filesystem_folder": str(folder)}, "auth": {"type": "none"}})
    return radicale.Application(settings)


def make_collection(url: str) -> None:
    http.request("MKCALENDAR", url, auth=LOGIN).raise_for_status()

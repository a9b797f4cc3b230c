"""The two Python hosts. Each reads a request as programs on its framework do."""

import base64
import json
from contextlib import suppress

import werkzeug
from starlette.requests import Request
from starlette.responses import Response
from werkzeug.datastructures import Authorization

from tests.support.hosts.habits import Quoter


def werkzeug_app():
    quoter = Quoter()

    @werkzeug.Request.application
    def app(request):
        if request.path == "/habit":
            return werkzeug.Response(quoter.adopt(request.data))
        header = request.headers.get("Authorization") or request.headers.get("X-Api-Key", "")
        parsed = Authorization.from_header(header) or Authorization("")
        readings = {
            "header": header,
            "scheme": parsed.type,
            "credential": parsed.token or ":".join(value or name for name, value in parsed.parameters.items()),
            "headers": str(request.headers),
            "sorted headers": json.dumps(dict(request.headers), sort_keys=True),
            "request": f"{request.method} {request.full_path}\r\n{request.headers}{request.get_data(as_text=True)}",
            "url": request.url,
            "parsed url": json.dumps({"args": request.args, "path": request.path}, sort_keys=True),
        }
        return werkzeug.Response(*quoter.answer(readings, request.headers))

    return app


def starlette_app():
    quoter = Quoter()

    async def respond(request):
        body = await request.body()
        if request.url.path == "/habit":
            return Response(quoter.adopt(body))
        header = request.headers.get("authorization") or request.headers.get("x-api-key", "")
        scheme, _, credential = header.partition(" ")
        if scheme.lower() == "basic":
            with suppress(ValueError):
                credential = base64.b64decode(credential).decode("ascii")
        readings = {
            "header": header,
            "scheme": scheme,
            "credential": credential or scheme,
            "headers": repr(request.headers),
            "sorted headers": repr(sorted(request.headers.raw)),
            "request": repr({"url": str(request.url), "body": body, "headers": dict(request.headers)}),
            "url": str(request.url),
            "parsed url": f"{request.url.path} {sorted(request.query_params.multi_items())}",
        }
        return Response(*quoter.answer(readings, request.headers))

    async def app(scope, receive, send):
        response = await respond(Request(scope, receive))
        await response(scope, receive, send)

    return app

"""An agent's request, read in the one way that every server will read it too."""

import json
import re
from dataclasses import dataclass
from urllib.parse import unquote_plus

from pydantic_core import to_json

from wicketgate.errors import ToolError, shorten
from wicketgate_vault.arguments import Proxy

LARGEST_BODY_BYTES = 4 * 1_048_576

# So narrow that no URL parser can read another host in it: no user name, backslash, escape or empty label.
_URL = re.compile(
    r"(?P<scheme>https?)://(?P<name>[a-z0-9-]+(?:\.[a-z0-9-]+)*)(?::(?P<port>[1-9][0-9]{0,4}))?"
    r"(?P<path>/[!\"$->@-\[\]-~]*)?(?:\?(?P<query>[!\"$-\[\]-~]*))?(?:#[!-~]*)?",
    re.IGNORECASE | re.ASCII,
)
# These would change where the request goes or what it does, or fetch a value in slices or an unreadable form.
_RESERVED_HEADER = re.compile(
    r"host|forwarded|accept-(encoding|charset)|content-encoding|proxy-.*|(.*-)?range|.*override.*|x-(http-)?method"
    r"|(aaa|zzz)-wicketgate|x-host|x-(forwarded|original|rewrite)-.*"
)
_METHOD_PARAMETERS = {"_method", "$httpmethod", "x-http-method-override"}
_JSON_TYPE = re.compile(r"\s*application/([\w.-]+\+)?json\s*(;\s*charset=\"?utf-8\"?\s*)?", re.IGNORECASE)
_FORM_NAME = re.compile(r"(?:^|[&;])([^&;=]*+)=")
_PART_NAME = re.compile(r"\bname\*?\s*=\s*(?:[\w-]+'[\w-]*')?[\"']?([^\"';\r\n]*)", re.IGNORECASE)


@dataclass(frozen=True)
class AgentRequest:
    method: str
    scheme: str
    host: str
    """In lower case, with any port but 443."""
    path: str
    query: str
    headers: dict[str, str]
    """By lower-case name."""
    body: bytes | None

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.host}"

    @property
    def url(self) -> str:
        return f"{self.origin}{self.path}{'?' if self.query else ''}{self.query}"

    def has_header(self, name: str) -> bool:
        return _as_servers_read(name) in map(_as_servers_read, self.headers)

    def has_parameter(self, name: str) -> bool:
        return _parameter_name(name) in self._parameters()

    def overrides_method(self) -> bool:
        return not _METHOD_PARAMETERS.isdisjoint(self._parameters() | self._json_keys())

    def _parameters(self) -> set[str]:
        """The names in the query, and in a body that a server could take for a form."""
        names = [pair.partition("=")[0] for pair in re.split("[&;]", self.query)]
        content_type = self.headers.get("content-type", "")
        if self.body and not _JSON_TYPE.fullmatch(content_type):
            text = self.body.decode()
            names += _FORM_NAME.findall(text)
            names += _PART_NAME.findall(text) if "multipart" in content_type.lower() else []
        return set(map(_parameter_name, names))

    def _json_keys(self) -> set[str]:
        try:
            document = json.loads(self.body or b"", strict=False, parse_int=str)
        except (ValueError, RecursionError):
            return set()
        return {key.lower() for key in document} if isinstance(document, dict) else set()


def read_request(arguments: Proxy) -> AgentRequest:
    if not (url := _URL.fullmatch(arguments.url)):
        raise invalid("url must be https://HOST/path in plain ASCII, with no user name, space or backslash")
    scheme = url["scheme"].lower()
    host = f"{url['name'].lower()}:{url['port'] or (443 if scheme == 'https' else 80)}".removesuffix(":443")
    headers = {name.lower(): text for name, text in arguments.headers.items()}
    if isinstance(arguments.body, dict | list):
        headers.setdefault("content-type", "application/json")
        body: bytes | None = to_json(arguments.body)
    else:
        body = None if arguments.body is None else arguments.body.encode()
    return AgentRequest(arguments.method, scheme, host, url["path"] or "/", url["query"] or "", headers, body)


def check_shape(request: AgentRequest, arguments: Proxy) -> None:
    """Refuses what no policy allows."""
    if request.body and request.method in ("GET", "HEAD"):
        raise invalid(f"a {request.method} request has no body")
    if len(request.body or b"") > LARGEST_BODY_BYTES:
        raise invalid(f"the body is larger than {LARGEST_BODY_BYTES:,} bytes")
    names = [*map(_as_servers_read, arguments.headers), *(["authorization"] if arguments.basic_auth else [])]
    if len(set(names)) < len(names):
        raise invalid("a header is given twice, or Authorization beside basicAuth")
    if reserved := [name for name in names if _RESERVED_HEADER.fullmatch(name)]:
        raise invalid(f"the header {shorten(reserved[0])} cannot be set")
    if request.method in ("GET", "HEAD") and {"if-match", "if-none-match"}.intersection(names):
        # The answer would say whether a guess at the digest of an echo is right, even if the echo is withheld.
        raise invalid("a read cannot have If-Match or If-None-Match; use If-Modified-Since")
    if "content_type" in request.headers:
        raise invalid("spell the header Content-Type with a hyphen")
    if request.overrides_method():
        raise invalid("a parameter that overrides the method cannot be sent")


def invalid(cause: str) -> ToolError:
    return ToolError("INVALID_ARGUMENT", f"Nothing was sent: {cause}.")


def _as_servers_read(header: str) -> str:
    """Some read an underscore as a hyphen."""
    return header.lower().replace("_", "-")


def _parameter_name(spelt: str) -> str:
    """PHP drops leading spaces, ends a name at a NUL, and reads dots and spaces as underscores. `a[]` also sets `a`."""
    name = unquote_plus(spelt).lower().lstrip(" []")
    return re.sub("[. ]", "_", re.split(r"[\[\]\0]", name, maxsplit=1)[0])

"""Puts values into a permitted request, and notes every form in which a host could give them back."""

import base64
import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from urllib.parse import quote

from wicketgate.credentials import sigv4
from wicketgate.credentials.minting import Minted
from wicketgate_vault.policy import SLOT, Policy
from wicketgate_vault.proxy.handles import SCHEME, InBasic, InHeader
from wicketgate_vault.proxy.permitting import ByPolicy, Permitted
from wicketgate_vault.proxy.request import AgentRequest, invalid
from wicketgate_vault.store.secrets import Secret


@dataclass(repr=False)
class Placed:
    request: AgentRequest
    url: str
    credential_headers: dict[str, str] = field(default_factory=dict)
    sensitive: list[tuple[str, bytes]] = field(default_factory=list)
    """What to scrub, each with its secret's ID."""
    on_the_wire: list[str] = field(default_factory=list)
    """Each value, token or signature in the form in which a header carries it."""
    carriers: dict[str, str] = field(default_factory=dict)
    """Each header that carries a value, and the text that comes before the value in it."""
    parameter: str | None = None
    """The query parameter that carries a value."""
    lead_ins: list[str] = field(default_factory=list)
    """Text of the agent's choosing that stands just before a value."""
    is_in_agents_form: bool = False
    """A handle was sent in another form than its policy's."""

    @property
    def is_in_url(self) -> bool:
        return not self.credential_headers

    @cached_property
    def bookends(self) -> tuple[str, str]:
        """The values of two headers that stand on either side of the credential, on the wire and when sorted.

        A host's copy of the headers that has only one of them was cut, perhaps inside the value. They are a hash of all
        that the agent sends, so it cannot plant one.
        """
        request = self.request
        digest = hashlib.sha256(repr((request.url, self._agents_headers, request.body)).encode()).hexdigest()
        return digest[:16], digest[-16:]

    @property
    def headers(self) -> dict[str, str]:
        own = {"aaa-wicketgate": self.bookends[0], **self.credential_headers, "zzz-wicketgate": self.bookends[1]}
        # The length of a compressed echo would show how much of a guess is right.
        return (own if self.credential_headers else {}) | self._agents_headers | {"accept-encoding": "identity"}

    @property
    def _agents_headers(self) -> dict[str, str]:
        return {name: text for name, text in self.request.headers.items() if name not in self.credential_headers}


_BASIC = f"Basic {SLOT}"


def place(permitted: Permitted, values: dict[str, bytes], minted: Minted | None) -> Placed:
    """`minted` is the token that a `credential` was exchanged for, if its policy has an exchange."""
    placed = Placed(permitted.request, permitted.request.url, sensitive=list(values.items()))
    texts = {secret_id: value.decode() for secret_id, value in values.items()}
    for placement in permitted.placements:
        match placement:
            case ByPolicy(secret) if minted:
                placed.sensitive += [(secret.id, text.encode()) for text in minted.sensitive]
                _by_policy(placed, secret, minted.token)
            case ByPolicy(secret):
                _by_policy(placed, secret, texts[secret.id])
            case InHeader(secret):
                _in_agents_header(placed, placement, texts[secret.id])
            case InBasic():
                _in_agents_basic(placed, placement, texts)
    return placed


def _by_policy(placed: Placed, secret: Secret, value: str) -> None:
    policy, request = secret.metadata.policy, placed.request
    if policy.in_query:
        # First, so that the agent's parameters cannot move it.
        query = "&".join(filter(None, (f"{policy.in_query}={quote(value, safe='')}", request.query)))
        placed.url = replace(request, query=query).url
        placed.parameter = policy.in_query
    elif policy.in_path:
        # A webhook's secret has several segments, and its URL ends with them.
        prefix = policy.in_path.replace(SLOT, quote(value, safe="/:@"))
        placed.url = replace(request, path=prefix if request.path == "/" else prefix + request.path).url
    elif policy.sigv4:
        signed = sigv4.sign(policy.sigv4, value, request.method, request.url, request.headers, request.body)
        placed.url = signed.url
        placed.credential_headers |= signed.headers
        placed.sensitive += [(secret.id, text.encode()) for text in signed.sensitive]
        placed.on_the_wire += [
            text for text in signed.sensitive if any(text in sent for sent in signed.headers.values())
        ]
        placed.carriers["x-amz-security-token"] = ""
    elif policy.basic_user is not None:
        pair = _encoded(_basic_pair(policy.basic_user, value))
        placed.sensitive.append((secret.id, pair.encode()))
        _set_header(placed, "authorization", _BASIC, pair)
    else:
        _set_header(placed, policy.headers[0], _own_template(policy, policy.headers[0], value), value)


def _in_agents_header(placed: Placed, placement: InHeader, value: str) -> None:
    policy = placement.secret.metadata.policy
    _set_header(placed, placement.header, placement.template, value)
    own = _own_template(policy, placement.header, value)
    if placement.template.lower() != own.lower():
        placed.is_in_agents_form = True
        if placement.template.lower() == _BASIC.lower() and not _is_encoded_pair(value):
            # A host would decode it, and could quote what it made of it.
            raise invalid("only the base64 of a name and a password can follow Basic; name the secret as credential")


def _in_agents_basic(placed: Placed, placement: InBasic, values: dict[str, str]) -> None:
    username, password = (
        values[half.id] if isinstance(half, Secret) else half for half in (placement.username, placement.password)
    )
    pair = f"{username}:{password}"
    # The scrubber is not told of this pair. Were the agent's half masked too, it could be a guess at its neighbour.
    _set_header(placed, "authorization", _BASIC, _encoded(pair))
    if all(secret.metadata.policy.has_fixed_form for secret in placement.secrets):
        return
    placed.is_in_agents_form = True
    known = f"{placement.username}:" if isinstance(placement.username, str) else ""
    encoded = _encoded(known)[: len(known) * 4 // 3]
    # Anything shorter would turn up in ordinary text.
    placed.lead_ins += [text for text in (encoded, known) if len(text) >= 4]


def _own_template(policy: Policy, header: str, value: str) -> str:
    """A value that was stored with its scheme, as in `Bearer abc`, does not get a second one."""
    return SLOT if policy.template is None and SCHEME.match(value) else policy.header_template(header)


def _basic_pair(user: str, value: str) -> str:
    if user != SLOT:
        return f"{user}:{value}"
    return value if ":" in value else f"{value}:"


def _encoded(pair: str) -> str:
    return base64.b64encode(pair.encode()).decode()


def _is_encoded_pair(value: str) -> bool:
    try:
        pair = base64.b64decode(value, validate=True).decode()
    except ValueError:
        return False
    return ":" in pair and pair.isprintable()


def _set_header(placed: Placed, header: str, template: str, value: str) -> None:
    placed.credential_headers[header] = template.replace(SLOT, value)
    placed.on_the_wire.append(value)
    stored_scheme = SCHEME.match(value)
    placed.carriers[header] = template.partition(SLOT)[0] + (stored_scheme[0] if stored_scheme else "")

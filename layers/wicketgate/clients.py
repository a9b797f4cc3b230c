"""A function's ways out: AWS, HTTP and the clock. `build` is handed one, so tests need no patching."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from wicketgate.config.network import Network

if TYPE_CHECKING:
    from wicketgate.outbound import Outbound, Resolver, Transport


@dataclass(frozen=True)
class Timeouts:
    """How long one AWS call may take. botocore's own default is 60 s a try, twice the gateway's whole limit."""

    read_seconds: float
    attempts: int


QUICK = Timeouts(read_seconds=2, attempts=3)
ONCE = Timeouts(read_seconds=2, attempts=1)
"""For a write that must not be repeated blindly."""
BULK = Timeouts(read_seconds=8, attempts=2)


@dataclass
class Clients:
    clock: Callable[[], float] = time.time
    aws_options: Mapping[str, str] = field(default_factory=dict)
    """Endpoint, region and credentials, where they do not come from the environment."""
    aws_session: Any = None
    on_aws_client: Callable[[Any], None] | None = None
    resolver: "Resolver | None" = None
    transport: "Transport | None" = None
    _made: dict[tuple[str, Timeouts], Any] = field(default_factory=dict, init=False)
    creation_lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def aws(self, service: str, timeouts: Timeouts = QUICK) -> Any:
        """A botocore client, made on first use so that a request which needs no AWS does not pay for the import."""
        with self.creation_lock:
            if (service, timeouts) not in self._made:
                self._made[service, timeouts] = self._make(service, timeouts)
            return self._made[service, timeouts]

    def load_description(self, service: str) -> None:
        """Makes a later `aws` quick. Keys are given so that the session looks for no real ones, which it would keep."""
        self._session().create_client(service, aws_access_key_id="-", aws_secret_access_key="-").close()  # noqa: S106

    def _session(self) -> Any:
        import botocore.session

        self.aws_session = self.aws_session or botocore.session.get_session()
        return self.aws_session

    def _make(self, service: str, timeouts: Timeouts) -> Any:
        import botocore.config

        config = botocore.config.Config(
            connect_timeout=1,
            read_timeout=timeouts.read_seconds,
            retries={"mode": "standard", "total_max_attempts": timeouts.attempts},
            max_pool_connections=32,
            tcp_keepalive=True,
        )
        client = self._session().create_client(service, config=config, **self.aws_options)
        if self.on_aws_client:
            self.on_aws_client(client)
        return client

    def outbound(self, network: Network) -> "Outbound":
        from wicketgate.outbound import Outbound

        return Outbound(network, self.resolver, self.transport)

"""`vault_http_proxy`. The operator's policy says where a value travels, and the agent says only which one.

`permitting` checks a request, `placing` adds the values, `sending` sends it, and `replies` decides what the agent sees.
"""

from wicketgate_vault.proxy.permitting import permit
from wicketgate_vault.proxy.sending import send

__all__ = ["permit", "send"]

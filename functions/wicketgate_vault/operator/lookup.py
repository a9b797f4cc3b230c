"""Which grants reach a secret, for `wicketgate explain --secret`."""

from wicketgate.config import Config
from wicketgate.config.grants import Grant
from wicketgate.errors import OperatorError, shorten
from wicketgate_cli.lookup import Lookup
from wicketgate_cli.target import Target
from wicketgate_vault.config import VaultConfig, VaultGrant
from wicketgate_vault.operator.admin import VaultAdmin
from wicketgate_vault.store.names import looks_like_a_reference, spelt_out


def find_secret(name: str, config: Config, target: Target | None) -> Lookup:
    """Grants match names, and only a deployment knows the name behind an ID or a handle."""
    vaults = config.part(VaultConfig).vaults
    stored = [(vault, secret) for vault in vaults if target and (secret := VaultAdmin(target, vault).named(name))]
    if stored:
        places = [(vault, secret.metadata.name) for vault, secret in stored]
        label = " and ".join(f"the secret {spelt_out(spelt)} in the vault {vault}" for vault, spelt in places)
        note = "A secret's own policy and state narrow this further. `wicketgate vault list` shows them."
    elif looks_like_a_reference(name):
        cause = "No vault has that secret" if target else "A config knows no IDs or handles"
        raise OperatorError(f"{cause}. Give a name in place of {shorten(name)}.")
    else:
        places, label = [(vault, name) for vault in vaults], f"a secret called {spelt_out(name)}"
        note = "No vault holds such a secret now." if target else ""

    def is_covered_by(grant: Grant) -> bool:
        return any(grant.part(VaultGrant).covers(*place) for place in places)

    return Lookup(label, is_covered_by, note)

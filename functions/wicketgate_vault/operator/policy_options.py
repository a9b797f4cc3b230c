"""The options that set a secret's policy, which several commands share."""

from typing import TYPE_CHECKING, Annotated, Any

from wicketgate_cli.option_groups import with_options
from wicketgate_vault.operator.minting_options import EMPTY, Many, One, minting_changes, option

if TYPE_CHECKING:
    from wicketgate_vault.policy import Policy

_WHERE = "Where it may go (a list replaces the stored one; 'none' empties an option)"
_FORM = "How it is sent (default: Authorization: Bearer VALUE)"
_REPLIES = "What the agent sees of replies"


@with_options(minting_changes, "minting")
def policy_changes(
    minting: dict[str, Any],
    *,
    hosts: Annotated[Many, option(_WHERE, "--host", "Where it may be sent. Default: nowhere.")] = None,
    methods: Annotated[Many, option(_WHERE, "--method", "Default: GET and HEAD.")] = None,
    paths: Annotated[Many, option(_WHERE, "--path", "A path prefix. Default: any path.")] = None,
    commands: Annotated[Many, option(_WHERE, "--command", "A declared command that may get it.")] = None,
    lease_required: Annotated[
        bool | None, option(_WHERE, "--require-lease/--no-require-lease", "Only through a lease.")
    ] = None,
    reveal: Annotated[
        bool | None, option(_WHERE, "--allow-reveal/--no-allow-reveal", "Break-glass, with approval.")
    ] = None,
    headers: Annotated[Many, option(_FORM, "--header", "In this header, such as X-Api-Key.")] = None,
    template: Annotated[One, option(_FORM, "--template", "The header's text, such as 'Token token={}'.")] = None,
    basic_user: Annotated[One, option(_FORM, "--basic-user", "As this user's password; '{}': as the name.")] = None,
    in_query: Annotated[One, option(_FORM, "--in-query", "As this query parameter.")] = None,
    in_path: Annotated[One, option(_FORM, "--in-path", "Before the agent's path, such as '/bot{}'.")] = None,
    reply_headers: Annotated[Many, option(_REPLIES, "--show-header", "A header besides the usual ones.")] = None,
    reply_fields: Annotated[Many, option(_REPLIES, "--show-field", "A field that only looks secret.")] = None,
) -> dict[str, Any]:
    """The fields of a policy that were given, for `Policy.changed`."""
    lists = {"hosts": hosts, "paths": paths, "commands": commands, "headers": headers}
    lists |= {"reply_headers": reply_headers, "reply_fields": reply_fields}
    lists["methods"] = methods if methods in (None, [EMPTY]) else [method.upper() for method in methods or ()]
    texts = {"template": template, "basic_user": basic_user, "in_query": in_query, "in_path": in_path}
    flags = {"lease_required": lease_required, "reveal": reveal}
    return {
        **minting,
        **{name: [] if given == [EMPTY] else given for name, given in lists.items() if given},
        **{name: None if given == EMPTY else given for name, given in texts.items() if given is not None},
        **{name: given for name, given in flags.items() if given is not None},
    }


with_policy = with_options(policy_changes, "policy")


def summary(policy: "Policy") -> str:
    listed = {
        "hosts": policy.hosts,
        "headers": policy.headers if len(policy.headers) > 1 else (),
        "methods": policy.methods,
        "paths": policy.paths,
        "shows headers": policy.reply_headers,
        "shows fields": policy.reply_fields,
        "commands": policy.commands,
    }
    parts = [*([] if policy.hosts else ["no hosts"]), *(f"{name} {','.join(x)}" for name, x in listed.items() if x)]
    parts += [name for name in ("lease_required", "reveal") if getattr(policy, name)]
    return f"[{'; '.join([*parts, f'sent as {policy.form}'])}]"

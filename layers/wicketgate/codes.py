"""The error codes that any tool can end in. A family declares those of its own in its manifest."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["mistake", "refusal", "upstream", "fault"]
"""Whose doing it is. Refusals, where a caller asked for what it may not have, and faults of our own raise alarms."""


@dataclass(frozen=True)
class Code:
    name: str
    kind: Kind
    meaning: str
    """With what to do, for the reference page."""


COMMON_CODES = (
    Code("INVALID_ARGUMENT", "mistake", "An argument is wrong. Correct it as the message says."),
    Code("NOT_FOUND", "mistake", "There is no such thing, or it lies outside your grants. Search again."),
    Code("TOO_LARGE", "mistake", "There is too much to read or store in one call. Ask for less."),
    Code("CONFLICT", "mistake", "Something changed during the call, and nothing was done. Look again, then retry."),
    Code("IDEMPOTENCY_CONFLICT", "mistake", "The key was used with other arguments. Use a new key for a new change."),
    Code("IN_PROGRESS", "mistake", "Another call holds the key. Repeat this one to get its answer."),
    Code("ALREADY_DONE", "mistake", "An earlier call with the key succeeded, but its result was not kept."),
    Code("APPROVAL_REQUIRED", "mistake", "A rule has a person decide. Pass the link on, then repeat the same call."),
    Code("REQUEST_EXPIRED", "mistake", "The request for approval has lapsed. Ask again if it is still needed."),
    Code("REQUEST_CLOSED", "mistake", "The request has been used or cancelled. An approval works once."),
    Code("UNKNOWN_TOOL", "refusal", "There is no tool of that name. List the tools again."),
    Code("FORBIDDEN", "refusal", "No grant allows the call. The operator can run `wicketgate explain`."),
    Code("RULE_DENIED", "refusal", "A rule forbids the call. The message says which arguments it would allow."),
    Code("INSUFFICIENT_SCOPE", "refusal", "A grant allows the call, but the token lacks the scope. Sign in again."),
    Code("SUSPENDED", "refusal", "An operator has suspended the caller, and can end that with `wicketgate resume`."),
    Code("TOKEN_REVOKED", "refusal", "An operator has revoked tokens of this age. Sign in again."),
    Code(
        "RATE_LIMITED", "refusal", "The caller has made too many calls this minute. Wait as long as the message says."
    ),
    Code("QUOTA_EXCEEDED", "refusal", "The store is full. Delete something, or have the operator raise its limit."),
    Code("POLICY_DENIED", "refusal", "A credential's policy does not allow this use. Only the operator can change it."),
    Code("REQUEST_DENIED", "refusal", "A person refused the request. Do not ask again."),
    Code("TOO_MANY_REQUESTS", "refusal", "Too many of the caller's requests wait for a person. Wait for decisions."),
    Code("APPROVAL_INVALID", "refusal", "The approval does not fit this call. Cancel the request and ask again."),
    Code("NOT_CONFIGURED", "upstream", "No login is stored for the system. The operator must run the command named."),
    Code("UPSTREAM_LOGIN_FAILED", "upstream", "The system refused the stored login. The operator must store it again."),
    Code("UPSTREAM_UNAVAILABLE", "upstream", "The system could not be reached, and nothing was changed. Try later."),
    Code("UPSTREAM_ERROR", "upstream", "The system's answer could not be used. The message says why."),
    Code("OUTCOME_UNKNOWN", "upstream", "A change was sent and not answered. Read the state before you send it again."),
    Code("UNAVAILABLE", "fault", "A part of Wicketgate was busy or late, and nothing was changed. Try again."),
    Code("STORAGE_UNAVAILABLE", "fault", "A request to AWS failed. Try again, and check the function's log."),
    Code("AUDIT_UNAVAILABLE", "fault", "The audit log cannot be written, so the call was stopped. Check its table."),
    Code("INTERNAL_ERROR", "fault", "The tool failed unexpectedly. Look up the call's ID in the function's log."),
)

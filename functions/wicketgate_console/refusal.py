"""How the console says no."""

from enum import Enum


class Refusal(Exception):
    """Its texts are ours, and are shown to the person. `code` is its outcome in the audit log."""

    def __init__(
        self, status: int, title: str, advice: str, *, code: str = "", offer_sign_in: bool = False, to_copy: str = ""
    ) -> None:
        super().__init__(title)
        self.status = status
        self.title = title
        self.advice = advice
        self.code = code
        self.offer_sign_in = offer_sign_in
        self.to_copy = to_copy


def sign_in_again(cause: str, code: str = "") -> Refusal:
    return Refusal(403, "Sign in again", cause, code=code, offer_sign_in=True)


class Problem(Enum):
    """Why a sign-in failed. The browser carries the name, so nothing is stored and nobody can supply the words."""

    NO_CODE = "The issuer did not sign you in."
    UNAVAILABLE = "Signing in was not possible: the issuer cannot be reached. The console's log has the cause."
    NO_TOKEN = "The issuer gave no ID token for this sign-in."  # noqa: S105
    UNKNOWN_KEY = "The issuer has no such signing key."
    UNVERIFIED = "The ID token does not verify."
    OTHER_CLIENT = "The token was not issued to the console."
    OTHER_KIND = "The token is not an ID token."
    NO_EXPIRY = "The ID token does not say when it expires."
    NO_AUTH_TIME = "The issuer did not say when you signed in: the ID token needs a true auth_time."
    NO_SUBJECT = "In the ID token, the issuer's subject_claim is missing or is not a name."
    OTHER_FLOW = "This sign-in was not made for this request in this browser."
    REUSED = "The issuer reused an earlier sign-in. Each request needs a new one (prompt=login)."
    SPENT = "This sign-in has served another request. Each request needs its own."

    @classmethod
    def named(cls, name: str) -> "Problem":
        return cls.__members__.get(name, cls.NO_CODE)


class SignInFailed(Refusal):
    def __init__(self, problem: Problem) -> None:
        super().__init__(403, "Sign in again", problem.value, code="FORBIDDEN", offer_sign_in=True)
        self.problem = problem

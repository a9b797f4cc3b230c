"""How the console says no."""


class Refusal(Exception):
    """Its texts are ours, and are shown to the person."""

    def __init__(self, status: int, title: str, advice: str, *, offer_sign_in: bool = False, to_copy: str = "") -> None:
        super().__init__(title)
        self.status = status
        self.title = title
        self.advice = advice
        self.offer_sign_in = offer_sign_in
        self.to_copy = to_copy


def sign_in_again(cause: str) -> Refusal:
    return Refusal(403, "Sign in again", cause, offer_sign_in=True)

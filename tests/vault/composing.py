"""The requests that an agent could compose around a secret, whether or not the vault allows them."""

HANDLE, GUESS = "<handle>", "<guess>"
"""The first stands for the secret's handle, and the second for the start of a value that the agent tries."""

_USUAL_TEXTS = ("{}", "Bearer {}", "bearer {}", "Basic {}", "token {}", "Bot {}", "SSWS {}", "ApiKey {}")
_OTHER_TEXTS = ("Bearer PAD{}", "Bearer PAD {}", "PAD {}", "{} x", "{}PAD", "Bearer  {}", " {}", 'Digest a="PAD", b={}')
_OTHER_TEXTS += ("Bearer\t{}", "Bearer {} {}", "Bearer {},PAD", "Token token={}", "Token token=PAD{}")
_NAMES = ("", "a", "ci", "api", "robot", "x-access-token", "ana@example.com", "PAD", "PAD:", "a b", HANDLE)


def compose(random, url, header, template):
    """Arguments for `vault_http_proxy`. `header` and `template` are those of the secret's policy."""

    def pad(text="PAD"):
        return text.replace("PAD", random.choice("x.z") * random.randint(1, 120))

    arguments = {"url": url, "headers": {}}
    match random.choices(("credential", "own text", "usual text", "other text", "basic"), (8, 2, 4, 3, 4))[0]:
        case "credential":
            arguments["credential"] = HANDLE
        case "basic":
            halves = [pad(random.choice(_NAMES)), HANDLE]
            username, password = reversed(halves) if random.random() < 0.3 else halves
            arguments["basicAuth"] = {"username": username, "password": password}
        case kind:
            texts = {"own text": [template], "usual text": _USUAL_TEXTS, "other text": _OTHER_TEXTS}[kind]
            arguments["headers"][header] = pad(random.choice(texts)).replace("{}", HANDLE)

    additions = (
        {"url": url + pad(random.choice(("/PAD", "?a=PAD", "?z=PAD", "/PAD?a=1", f"?a={GUESS}", "?key=PAD")))},
        {"headers": {random.choice(("A", "Accept-Language", "Cookie", "User-Agent", "X-Note")): pad()}},
        {"headers": {"User-Agent": ""}},
        {"headers": {"X-Guess": f"Bearer {GUESS}"}},
        {"headers": {"Accept": pad(random.choice(("application/json", "text/html", "*/*", "text/PAD")))}},
        {"method": "HEAD"},
        {"method": "POST", "body": pad(random.choice(("a=PAD", GUESS))), "headers": {"Content-Type": "text/plain"}},
        {"method": "POST", "body": {"note": pad()}},
        {"select": [random.choice(("detail", "detail.received", "ok", "missing"))]},
        {"maxBytes": random.randint(1, 200)},
    )
    for addition in random.choices(additions, (5, 5, 1, 2, 2, 1, 1, 1, 1, 1), k=random.randint(0, 3)):
        arguments |= addition | {"headers": addition.get("headers", {}) | arguments["headers"]}
    return arguments

"""Arguments drawn from a JSON Schema, and the same with one thing wrong."""

import copy

AWKWARD_TEXTS = [
    *(
        "",
        " ",
        "0",
        "null",
        "[]",
        "{}",
        "a\r\nb: c",
        "\x00",
        "\u202e\u200b",
        "İßǅ",
        "😀" * 70,
        "x" * 9000,
        "'\";--",
        "%",
        "../",
    ),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2027-02-30T00:00:00Z", "2027-03-01", "٢٠٢٧-٠٣-٠١"),
    *("{{vault:}}", "https://[", "https://api.example.com:0/", "Europe", "/etc/localtime"),
]
AWKWARD = [*AWKWARD_TEXTS, None, True, -1, 0, 1.5, 1e308, 2**31, 2**63, 10**30, [], [[]], [None], {}, {"": None}]


def valid(schema, chance, known, name=""):
    """`known` gives, by a field's name, values that exist in the deployment. No schema could lead to those."""
    if name in known and ("pattern" in schema or chance.random() < 0.9):
        return copy.deepcopy(chance.choice(known[name]))
    if "enum" in schema:
        return chance.choice(schema["enum"])
    if "anyOf" in schema:
        return valid(chance.choice(schema["anyOf"]), chance, known)
    match schema["type"]:
        case "object":
            share, required = chance.choice((0, 0.1, 0.3, 0.8)), schema.get("required", ())
            fields = schema.get("properties", {}).items()
            return {
                key: valid(each, chance, known, key)
                for key, each in fields
                if key in required or chance.random() < share
            }
        case "array":
            count = max(schema.get("minItems", 0), min(schema.get("maxItems", 3), chance.randrange(4)))
            return [valid(schema["items"], chance, known) for _ in range(count)]
        case "integer":
            low, high = schema.get("minimum", 0), schema.get("maximum", 2**63)
            return chance.choice((low, high, min(high, low + chance.randrange(40))))
        case "boolean":
            return chance.random() < 0.5
    if schema.get("format") == "date-time":
        return f"{chance.choice((1, 1970, 2027, 9999)):04}-03-01T09:00:00{chance.choice(('Z', '.5+14:00', '-12:00'))}"
    text = chance.choice(AWKWARD_TEXTS) if chance.random() < 0.2 else f"word{chance.randrange(10**6)}"
    return text.ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]


def nearly(arguments, chance):
    """Drops, adds, repeats, bends or replaces one value at any depth."""
    spoilt = copy.deepcopy(arguments)
    container, key = chance.choice([(spoilt, "unknown"), *_places(spoilt)])
    value = container.get(key) if isinstance(container, dict) else container[key]
    if value is not None and chance.random() < 0.15:
        del container[key]
    elif isinstance(value, str) and chance.random() < 0.5:
        container[key] = chance.choice(
            (value[:-1], value.upper(), f" {value}\n", value * 2, value + chance.choice(AWKWARD_TEXTS))
        )
    elif isinstance(value, int | list) and chance.random() < 0.5:
        container[key] = value * 2 if isinstance(value, list) else value + chance.choice((-1, 1))
    else:
        container[key] = chance.choice([*AWKWARD, [value], str(value)])
    return spoilt


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])

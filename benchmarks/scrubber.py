"""The scrubber on ordinary and hostile input at two sizes, and the cost of building one."""

import base64
import json
import random
import time
import tracemalloc
from functools import partial
from statistics import median

from benchmarks.options import Options
from benchmarks.report import table
from wicketgate.scrubbing import Scrubber

MIB = 1 << 20
_random = random.Random(1)
TYPICAL = [base64.b64encode(_random.randbytes(size)) for size in range(16, 52, 4)] + [b"Tr0ub4dor&3 x!"]
WORDS = ["".join(_random.choices("etaoinshrdlucmfw", k=_random.randint(2, 9))) for _ in range(5000)]


def _milliseconds(action) -> float:
    times = []
    for _ in range(3):
        started = time.process_time()
        action()
        times.append((time.process_time() - started) * 1000)
    return median(times)


def _scrubber(values: list[bytes]) -> Scrubber:
    return Scrubber((f"sec_{number}", value) for number, value in enumerate(values))


def _megabytes(action) -> float:
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def _accents(width: int) -> list[bytes]:
    texts = ("".join(_random.choices("àáâãäåçèéêëìíîïñòóôõöùúûüÉÖ", k=32768)) for _ in range(10))
    return ["\n".join(text[at : at + width] for at in range(0, 32768, width)).encode()[:65536] for text in texts]


def _words(count: int) -> str:
    return " ".join(_random.choices(WORDS, k=count))


def _lines(width: int) -> bytes:
    text = base64.b64encode(_random.randbytes(65536))
    return b"\n".join(text[at : at + width] for at in range(0, len(text), width))[:65536]


def _ordinary() -> dict[str, bytes]:
    """Samples of 256 KiB or so, each holding every secret once."""
    records = [
        {"id": number, "url": f"https://api.example/items?q=a%20{number}", "body": f'{_words(14)}\n"{_words(3)}" é'}
        for number in range(1300)
    ]
    row = '<li class="row"><a href="/find?q=a%20b&amp;page=2">{}</a><p>{} &quot;so&quot;</p></li>\n'
    samples = {
        "text": "\n".join(_words(12) for _ in range(3300)).encode(),
        "JSON": json.dumps(records).encode(),
        "HTML": "".join(row.format(_words(3), _words(14)) for _ in range(1300)).encode(),
        "base64": base64.encodebytes(_random.randbytes(190_000)),
    }
    samples["HTML with JSON in it"] = samples["HTML"][:130_000] + samples["JSON"][:130_000]
    return {name: b" ".join([*TYPICAL, sample]) for name, sample in samples.items()}


def run(options: Options) -> None:
    pem, short_lines = _lines(64), _lines(8)
    builds = {"10 typical secrets": TYPICAL, "64 KiB in lines of 64": [pem], "64 KiB in lines of 8": [short_lines]}
    builds |= {f"10 of 64 KiB, in lines of {width} accents": _accents(width) for width in (32768, 256, 4)}
    actions = {name: partial(_scrubber, values) for name, values in builds.items()}
    rows = [(name, _milliseconds(action), _megabytes(action)) for name, action in actions.items()]
    table("Building a scrubber", ["Values", "CPU ms", "Peak MB"], rows)

    cases = [(name, TYPICAL, sample) for name, sample in _ordinary().items()]
    cases += [
        ("backslashes", TYPICAL, b"\\"),
        ("percent signs", TYPICAL, b"%"),
        ("nested escapes", TYPICAL, rb"%25252541\\\\n&amp;amp;amp;"),
        ("near misses", TYPICAL, b" ".join(value[:-1] for value in TYPICAL)),
        ("nothing but secrets", TYPICAL, b",".join(TYPICAL)),
        ("one letter, as is the 64 KiB secret", [b"a" * 65536], b"a"),
        ("near misses of that secret", [b"a" * 65536], b"a" * 65535 + b"b"),
        ("a 64 KiB secret of many lines, repeated", [pem], pem),
    ]
    rows = []
    for name, values, sample in cases:
        scrubber, data = _scrubber(values), sample * (2 * MIB // len(sample) + 1)
        rows.append((name, *(_milliseconds(partial(scrubber.scrub, data[:size])) for size in (MIB, 2 * MIB))))
    table("Scrubbing, with 10 secrets unless one is named", ["Input", "1 MiB, CPU ms", "2 MiB, CPU ms"], rows)

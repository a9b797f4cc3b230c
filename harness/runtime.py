"""Plays Lambda's runtime in a fresh interpreter: imports a handler, then answers each line of input with two."""

import importlib
import json
import sys
import time

handler_path, *sys.path[:0] = sys.argv[1:]
module, _, name = handler_path.rpartition(".")
replies, sys.stdout = sys.stdout, sys.stderr
handler = getattr(importlib.import_module(module), name)


def peak_megabytes() -> float:
    with open("/proc/self/status", encoding="ascii") as status:  # noqa: PTH123 (importing pathlib would be measured)
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


charged_until = 0.0
for line in sys.stdin:
    started = time.monotonic()
    try:
        reply, raised = json.dumps(handler(json.loads(line), None)), False
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        reply, raised = json.dumps(type(error).__name__), True
    cpu_ms, seconds = (time.process_time() - charged_until) * 1000, time.monotonic() - started
    usage = {"cpu_ms": cpu_ms, "seconds": seconds, "peak_mb": peak_megabytes(), "raised": raised}
    sys.stderr.flush()
    print(json.dumps(usage), reply, sep="\n", file=replies, flush=True)
    charged_until = time.process_time()

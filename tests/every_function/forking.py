"""Starts a function, then answers each event in a copy forked from that start, as SnapStart would restore it."""

import importlib
import json
import os
import random
import sys
import threading

handler_path, *sys.path[:0] = sys.argv[1:]
replies, sys.stdout = sys.stdout, sys.stderr
connections = []
sys.addaudithook(lambda event, arguments: connections.append(event) if event == "socket.connect" else None)
handler = importlib.import_module(handler_path.removesuffix(".handler")).handler
at_snapshot, modules = {"connections": len(connections), "threads": threading.active_count()}, set(sys.modules)
generator = random.getstate()

for number, line in enumerate(sys.stdin.readlines()):
    if not os.fork():
        # A fork reseeds it, and a restore does not.
        random.setstate(generator)
        os.environ["AWS_SESSION_TOKEN"] = f"copy-{number}"
        reply = handler(json.loads(line), None)
        print(json.dumps(at_snapshot | {"reply": reply, "imported": sorted(set(sys.modules) - modules)}), file=replies)
        replies.flush()
        os._exit(0)
    os.wait()

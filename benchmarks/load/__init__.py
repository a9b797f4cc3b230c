"""Mixed calls from many clients while processes are killed and everything around them fails, and what is left after."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.load.agents import Agent
from benchmarks.load.faults import KINDS, Faults
from benchmarks.load.verdict import Verdict
from benchmarks.load.world import World, faulty_world
from benchmarks.options import Options
from benchmarks.report import table
from harness.environments import NoReply

CALLS, CLIENTS, FAULT_RATE, CALL_SECONDS = 10_000, 16, 0.02, 21
_SECONDS_BETWEEN_JOBS = 8


@contextmanager
def after_load(
    folder: Path, *, seed: int, calls: int, clients: int, rate: float, call_seconds: float
) -> Iterator[Verdict]:
    faults = Faults(seed, rate, longest_hang=call_seconds + 4)
    with faulty_world(faults, folder, call_seconds) as world:
        agents = [Agent(world, number, seed, calls // clients) for number in range(clients)]
        faults.on, done = True, threading.Event()
        with ThreadPoolExecutor(clients + 2) as threads:
            jobs = [threads.submit(_repeat, world, done, *job) for job in (("sealer", "seal"), ("entra", "refresh"))]
            try:
                list(threads.map(Agent.run, agents))
            finally:
                done.set()
                faults.end()
            for job in jobs:
                job.result()
        world.fleet.stop()
        world.fleet.stack.run_job("sealer", "seal")
        yield Verdict(world, agents)


def _repeat(world: World, done: threading.Event, function: str, job: str) -> None:
    while not done.wait(_SECONDS_BETWEEN_JOBS):
        with suppress(NoReply):
            world.fleet.stack.run_job(function, job)


def run(options: Options) -> None:
    (folder := options.scratch / "load").mkdir()
    started = time.monotonic()
    sizes = {"calls": CALLS, "clients": CLIENTS, "rate": FAULT_RATE, "call_seconds": CALL_SECONDS}
    with after_load(folder, seed=options.seed, **sizes) as verdict:
        problems = verdict.problems()
        _report(verdict, time.monotonic() - started)
    rows = [(claim, "; ".join(found[:5]) or "Holds") for claim, found in problems.items()]
    table("Afterwards", ("Claim", "Verdict"), rows)
    if any(problems.values()):
        raise SystemExit("Something was lost under load.")


def _report(verdict: Verdict, seconds: float) -> None:
    counts, kinds = verdict.world.faults.counts, (*KINDS, "kill")
    rows = [(name, *(counts[name, kind] for kind in kinds)) for name in sorted({name for name, _ in counts})]
    table("Faults", ("Where", *kinds), rows)
    outcomes = sum((agent.outcomes for agent in verdict.agents), Counter())
    table("Answers", ("Outcome", "Calls"), outcomes.most_common())
    slowest = max(each.usage.seconds for each in verdict.invocations if each.function == "front" and each.usage)
    print(
        f"\n{outcomes.total():,} calls in {seconds:.0f} s, over "
        f"{sum(len(pool.started) for pool in verdict.world.fleet.pools.values())} processes. "
        f"{sum(bool(change.answers) for change in verdict.changes):,} of {len(verdict.changes):,} changes were "
        f"acknowledged, and {verdict.log.sealed:,} records sealed. The slowest answer took {slowest:.1f} s."
    )

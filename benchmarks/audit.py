"""The audit log: concurrent writers, the cost of verifying one hour, and the memory of verifying all.

The real writer, sealer and verifier run over an in-memory stand-in for AWS, so times leave out the network.
"""

import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

from benchmarks.options import Options
from benchmarks.report import table
from harness.audit_log import ENTRY, Log

WRITERS, RECORDS = 16, 10_000
PAGE_ITEMS = 2000


def concurrent_writers():
    log = Log(PAGE_ITEMS)
    # Each write waits as it would for the network, so that they overlap.
    log.aws.before_write = lambda: time.sleep(0.001)
    writers = [log.writer() for _ in range(WRITERS // 2)]
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(lambda number: writers[number % len(writers)].write(ENTRY), range(RECORDS)))
    log.seal()
    report, chains = log.verify(), len(log.store.chains("2027-03-01T10"))
    retries = log.aws.counts["puts"] - chains - RECORDS
    yield WRITERS, RECORDS, report.sealed, chains, retries, len(report.findings)


def one_hour():
    log = Log(PAGE_ITEMS)
    for added, total in ((10, 10), (90, 100)):
        log.live(added * 60, writers=4, records=10).aws.counts.clear()
        report = log.verify("2027-03-01T14:00:00.000Z", "2027-03-01T15:00:00.000Z")
        assert report.valid
        counts = log.aws.counts
        yield total, total * 480, report.sealed, counts["items"], counts["queries"], counts["s3"]


def whole_log():
    for size in (10_000, 100_000):
        log = Log(PAGE_ITEMS).live(5, writers=1, records=size)
        started = time.perf_counter()
        assert log.verify().sealed == size
        rate = size / (time.perf_counter() - started)
        tracemalloc.start()
        log.verify()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield size, peak // 1024, rate


def run(options: Options) -> None:
    columns = ["Threads", "Written", "Sealed and verified", "Chains", "Retries", "Findings"]
    table("Concurrent writers", columns, concurrent_writers())
    columns = ["Hours in the log", "Records in the log", "Verified", "Items read", "Queries", "S3 requests"]
    table("Verifying one hour", columns, one_hour())
    table("Verifying one long chain", ["Records", "Peak KiB, without the page's text", "Records a second"], whole_log())

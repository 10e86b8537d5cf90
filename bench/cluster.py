#!/usr/bin/env python3
"""Measure what a cluster spends on a gigabyte, and what regions add to a write. See docs/performance.md. Linux only."""

import argparse
import statistics
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

from instruments import EVENTS, NDJSON, ask, call, cpu_seconds, metric, scrape, send_stream, timed
from latency import proxy_for
from services import Node, node, postgres_server, psql, s3_server, store_address

from bench import rows_of


def costs(args: argparse.Namespace) -> None:
    """A writer and a worker take in logs and compact them, over a store with a delay."""
    print("| Requests | Writer, CPU s | Worker, CPU s | PostgreSQL, CPU s | Commits | PUTs | GETs | Stored, MB |")
    print("|---|---:|---:|---:|---:|---:|---:|---:|")
    with s3_server() as port, proxy_for(port) as proxy:
        proxy.delay = args.delay / 1000
        for name, size, connections in ("4 MB", 4_000_000, 8), ("100 KB", 100_000, 128):
            with ExitStack() as stack:
                catalog = stack.enter_context(postgres_server())
                shared = ["--catalog", catalog, "--store", store_address(proxy.port, prefix=str(size)), "--scrub-rate", "0"]
                writer, worker = nodes = [stack.enter_context(node(args.varve, *shared, "--roles", r)) for r in ("writer", "worker")]
                with args.logs.open("rb") as source:
                    lines, sent = send_stream(writer.port, source, size, connections, args.bytes), source.tell()
                ask(worker.port, "VACUUM logs")
                table = rows_of(ask(worker.port, "SELECT rows, bytes FROM varve.tables", cache=False))[0]
                if int(table["rows"]) != lines:
                    raise RuntimeError(f"{table['rows']} of {lines} rows were stored")
                backends = psql(catalog, "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()").split()
                cells = [cpu_seconds(writer.process.pid), cpu_seconds(worker.process.pid), sum(map(cpu_seconds, backends))]
                pages = "".join(scrape(each.port) for each in nodes)
                cells += [metric(pages, "varve_ingest_commits_total")]
                cells += [metric(pages, "varve_s3_requests_total", f'kind="{kind}"') for kind in ("put", "get")]
                cells += [int(table["bytes"]) / 1e6]
                print(f"| {name} | " + " | ".join(f"{cell * 1e9 / sent:,.1f}" for cell in cells) + " |", flush=True)
    print("All are for each GB that is sent.")


def write_times(writer: Node, logs: Path, size: int) -> str:
    with logs.open("rb") as source:
        batches = [source.read(size) + source.readline() for _ in range(41)]
    times = [1000 * timed(lambda: call(writer.port, "POST", EVENTS, batch, NDJSON)) for batch in batches][1:]
    return f"{statistics.median(times):.1f} | {max(times):.1f}"


def regions(args: argparse.Namespace) -> None:
    """One sender writes to a node whose own store and catalog are near, and whose other store and standby are a delay away."""
    print("| Copies before the reply | 1 KB, median ms | Slowest | 4 MB, median ms | Slowest |\n|---|---:|---:|---:|---:|")
    with s3_server() as port, proxy_for(port) as to_store:
        for least in 1, 2:
            with ExitStack() as stack:
                catalog = stack.enter_context(postgres_server())
                if least > 1:
                    primary = urlsplit(catalog).port or 0
                    to_primary = stack.enter_context(proxy_for(primary))
                    stack.enter_context(postgres_server(follows=catalog.replace(str(primary), str(to_primary.port))))
                    psql(catalog, "ALTER SYSTEM SET synchronous_standby_names = 'ANY 1 (*)'")
                    psql(catalog, "SELECT pg_reload_conf()")
                    while psql(catalog, "SELECT sync_state FROM pg_stat_replication") != "quorum":
                        time.sleep(0.1)
                    to_primary.delay = args.delay / 1000
                to_store.delay = args.delay / 1000
                flags = ["--catalog", catalog, "--region", "near", "--store", store_address(port, prefix=f"near{least}")]
                flags += ["--region-store", "far=" + store_address(to_store.port, prefix=f"far{least}")]
                writer = stack.enter_context(node(args.varve, *flags, "--min-regions", str(least), "--roles", "writer"))
                times = " | ".join(write_times(writer, args.logs, size) for size in (1_000, 4_000_000))
                print(f"| {least} | {times} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["costs", "regions"])
    parser.add_argument("logs", type=Path, help="the NDJSON file that genlogs writes")
    parser.add_argument("--varve", type=Path, required=True)
    parser.add_argument("--bytes", type=int, default=1_000_000_000, help="how much of the file to send, for costs")
    parser.add_argument("--delay", type=float, default=30, help="milliseconds to the store, or between the regions")
    args = parser.parse_args()
    {"costs": costs, "regions": regions}[args.measure](args)


if __name__ == "__main__":
    main()

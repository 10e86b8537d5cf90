#!/usr/bin/env python3
"""Load and query over S3 with a delay on each request, beside a local disk. See docs/performance.md.

Linux only. Exits with status 1 if any answers disagree.
"""

import argparse
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from instruments import ask, timed
from services import ENV, Node, node, s3_server, store_address

from bench import EXACT, Query, compare, read_queries, rows_of

# Under so long a delay the time that a query computes is small beside a round trip, so its time counts them.
COUNTING_DELAY = 0.4

Start = Callable[[], AbstractContextManager[Node]]


class Proxy:
    """Stands before a server on loopback, and holds up each request: what a client sends before the server next speaks."""

    def __init__(self, listener: socket.socket, target: int) -> None:
        self.listener, self.target, self.port, self.delay = listener, target, listener.getsockname()[1], 0.0

    def accept(self) -> None:
        with suppress(OSError):  # the listener has been closed
            while True:
                threading.Thread(target=self.serve, args=(self.listener.accept()[0],), daemon=True).start()

    def serve(self, client: socket.socket) -> None:
        asking = threading.Event()

        def hold() -> None:
            if not asking.is_set():
                asking.set()
                time.sleep(self.delay)

        with client, socket.create_connection(("127.0.0.1", self.target)) as server:
            replies = threading.Thread(target=relay, args=(server, client, asking.clear), daemon=True)
            replies.start()
            relay(client, server, hold)
            replies.join()


def relay(source: socket.socket, sink: socket.socket, before: Callable[[], None]) -> None:
    with suppress(OSError):  # either side may hang up
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 20):
            before()
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


@contextmanager
def proxy_for(target: int) -> Iterator[Proxy]:
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        proxy = Proxy(listener, target)
        threading.Thread(target=proxy.accept, daemon=True).start()
        yield proxy


def thinned(logs: Path, rows: int | None, folder: Path) -> tuple[Path, int]:
    """Return a file with some of the lines, evenly spaced so that they cover the same times, and their number."""
    with logs.open("rb") as lines:
        total = sum(1 for _ in lines)
    if rows is None or rows >= total:
        return logs, total
    part = folder / f"{rows}.ndjson"
    with logs.open("rb") as lines, part.open("wb") as out:
        out.writelines(line for i, line in enumerate(lines) if i * rows % total < rows)
    return part, rows


def load(program: Path, start: Start, logs: Path, rows: int, compact: bool) -> float:
    """Return the rows a second of `varve load`."""
    with start() as server:
        command = [str(program), "load", "logs", str(logs), "--url", f"http://127.0.0.1:{server.port}"]
        seconds = timed(lambda: subprocess.run(command, env=ENV, check=True))
        if (stored := rows_of(ask(server.port, "SELECT count(*) AS n FROM logs", cache=False))[0]["n"]) != str(rows):
            raise RuntimeError(f"{stored} of {rows} rows were stored")
        if compact:
            ask(server.port, "VACUUM logs")
    return rows / seconds


def cold(start: Start, proxy: Proxy, query: Query, delay: float) -> tuple[float, bytes]:
    """Return the seconds and the reply of the first query of a new process, whose caches are empty."""
    with start() as server:
        usual, proxy.delay = proxy.delay, delay
        began = time.perf_counter()
        reply = ask(server.port, query.text, cache=False)
        seconds, proxy.delay = time.perf_counter() - began, usual
    return seconds, reply


def warm(servers: list[Node], query: Query, runs: int) -> list[float]:
    """Return each server's median seconds. They take turns, after one run that fills their caches."""
    times = [[timed(lambda: ask(server.port, query.text, cache=False)) for server in servers] for _ in range(runs + 1)]
    return [statistics.median(column) for column in zip(*times[1:])]


def measure_queries(near: Start, far: Start, proxy: Proxy, runs: int) -> bool:
    """Print a line for each query, and return whether all answers agree."""
    queries, agreed, ratios, trips = read_queries("queries.sql"), True, {}, {}
    with near() as local, far() as remote:
        medians = {name: warm([local, remote], query, runs) for name, query in queries.items()}
        answers = {name: rows_of(ask(local.port, query.text, cache=False)) for name, query in queries.items()}
    print("\n| Query | Local, warm ms | S3, warm ms | Ratio | S3, cold ms | Requests | MB | Round trips in a row |")
    print("|---|---:|---:|---:|---:|---:|---:|---:|")
    for name, query in queries.items():
        seconds, reply = cold(far, proxy, query, proxy.delay)
        slowed, _ = cold(far, proxy, query, proxy.delay + COUNTING_DELAY)
        (on_disk, on_s3), stats = medians[name], json.loads(reply)["stats"]
        ratios[name], trips[name] = on_s3 / on_disk, round((slowed - seconds) / COUNTING_DELAY)
        _, mismatch = compare(answers[name], rows_of(reply), float(query.options.get("tolerance", EXACT)))
        agreed = agreed and not mismatch
        times = f"{1000 * on_disk:.1f} | {1000 * on_s3:.1f} | {ratios[name]:.2f} | {1000 * seconds:.0f}"
        note = f" WRONG: {mismatch}" if mismatch else ""
        print(f"| {name} | {times} | {stats['store_requests']} | {stats['bytes_read'] / 1e6:.1f} | {trips[name]} |{note}", flush=True)
    worst = max(ratios, key=lambda name: ratios[name])
    print(f"\nWarm, S3 takes {statistics.geometric_mean(ratios.values()):.2f}x as long; at worst {ratios[worst]:.2f}x ({worst})")
    print(f"Cold, a query takes at most {max(trips.values())} round trips in a row")
    return agreed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="the NDJSON file that genlogs writes")
    parser.add_argument("--varve", type=Path, required=True)
    parser.add_argument("--rows", type=int, help="use only so many of the file's rows")
    parser.add_argument("--delay", type=float, default=30, help="milliseconds added to each request")
    parser.add_argument("--runs", type=int, default=7, help="of each warm query")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="latency-") as scratch, s3_server() as port, proxy_for(port) as proxy:
        logs, rows = thinned(args.logs, args.rows, Path(scratch))

        def setup(name: str, on_s3: bool) -> Start:
            store = ["--store", store_address(proxy.port, prefix=name)] if on_s3 else []
            return lambda: node(args.varve, "--data", f"{scratch}/{name}", "--scrub-rate", "0", *store)

        near, far = setup("disk", False), setup("delayed", True)
        rates = {"Local disk": load(args.varve, near, logs, rows, compact=True)}
        rates["S3"] = load(args.varve, setup("prompt", True), logs, rows, compact=False)
        proxy.delay = args.delay / 1000
        delayed = rates[f"S3, {args.delay:g} ms added"] = load(args.varve, far, logs, rows, compact=True)
        print(f"| `load` of {rows:,} rows | Rows a second | The delayed one keeps |\n|---|---:|---:|")
        for name, rate in rates.items():
            print(f"| {name} | {rate:,.0f} | {delayed / rate:.0%} |")
        return 0 if measure_queries(near, far, proxy, args.runs) else 1


if __name__ == "__main__":
    sys.exit(main())

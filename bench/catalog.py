#!/usr/bin/env python3
"""Measure a cluster's catalog under many tenants, and under many fragments. See docs/performance.md.

Linux only. Exits with status 1 if any answer is wrong.
"""

import argparse
import asyncio
import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from instruments import CORES, EVENTS, JSON, Refusal, ask, call, metric, peak_rss, percentile, post, scrape
from services import Node, node, postgres_server, psql, s3_server, store_address

PERIOD = 20  # seconds to a line of the report
LINE_SHARE = 1200  # a trickle's lines between one write to the store and the next, at most


def line(rng: random.Random) -> bytes:
    """Give an event of about 170 bytes, some 12 of which no compression can remove."""
    event = {
        "level": rng.choices(["info", "warn", "error"], [90, 8, 2])[0],
        "service": rng.choice(["api", "billing", "web"]),
        "request_id": f"{rng.getrandbits(64):016x}",
        "message": f"GET /v1/orders/{rng.randrange(100_000)} answered in {rng.randrange(900)} ms",
        "status": rng.choices([200, 404, 500], [95, 4, 1])[0],
    }
    return json.dumps(event).encode() + b"\n"


class Trickle:
    """One tenant, with a connection of its own."""

    def __init__(self, token: str, seed: int) -> None:
        self.token, self.rng, self.sent = token, random.Random(seed), 0

    async def run(self, port: int, start: float, seconds: int, waits: list[list[float]], failures: Counter[str]) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        head = f"POST {EVENTS} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {self.token}\r\n"
        start += self.rng.random()
        for second in range(seconds):
            await asyncio.sleep(start + second - time.monotonic())
            body = line(self.rng)
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            reply = (await reader.readuntil(b"\r\n\r\n")).decode()
            await reader.readexactly(int(reply.split("Content-Length: ")[1].split("\r")[0]))
            waits[second // PERIOD].append(1000 * (time.monotonic() - start - second))  # from when it was due, so a stall hides nothing
            if reply.split()[1] == "200":
                self.sent += 1
            else:
                failures[reply.split("\r")[0]] += 1
        writer.close()


def counters(server: Node, token: str) -> Counter[str]:
    page = scrape(server.port, token)
    names = {
        "transactions": "varve_catalog_calls_total",
        "statements": "varve_catalog_statements_total",
        "merges": "varve_compactions_total",
        "cpu": "process_cpu_seconds_total",
    }
    puts = metric(page, "varve_s3_requests_total", 'kind="put"')
    return Counter({what: round(metric(page, name)) for what, name in names.items()} | {"puts": round(puts)})


SIZES = """SELECT (SELECT count(*) FROM fragments), (SELECT count(*) FROM commits), (SELECT sum(inline_size) / 1e6 FROM totals)::int,
    (pg_database_size(current_database()) / 1e6)::int"""


async def trickle(server: Node, catalog: str, senders: list[Trickle], seconds: int) -> list[float]:
    waits: list[list[float]] = [[] for _ in range(0, seconds, PERIOD)]
    failures: Counter[str] = Counter()
    start = time.monotonic() + 1
    sending = asyncio.gather(*(sender.run(server.port, start, seconds, waits, failures) for sender in senders))
    print("| Second | p50, ms | p99, ms | Fragments | Log entries | Inline, MB | Database, MB |\n|" + "---:|" * 7)
    for i, period in enumerate(waits):
        end = min((i + 1) * PERIOD, seconds)
        await asyncio.sleep(start + end + 1 - time.monotonic())
        sizes = (await asyncio.to_thread(psql, catalog, SIZES)).replace("|", " | ")
        print(f"| {end} | {percentile(period, 0.5):.0f} | {percentile(period, 0.99):.0f} | {sizes} |", flush=True)
    await sending
    if failures:
        sys.exit(f"WRONG: writes failed: {dict(failures)}")
    return [wait for period in waits for wait in period]


def tenants(args: argparse.Namespace) -> None:
    """Many tenants each send a line a second to one node that has every role."""
    with (
        postgres_server() as catalog,
        s3_server() as s3,
        node(args.varve, "--catalog", catalog, "--store", store_address(s3), "--memory", "2GiB") as server,
    ):
        operator = json.loads(post(server.port, "/api/v1/tokens", {"scopes": ["operator"]}))["secret"]
        senders = []
        for i in range(args.tenants):
            post(server.port, "/api/v1/tenants", {"name": f"t{i}"}, operator)
            token = json.loads(post(server.port, "/api/v1/tokens", {"tenant": f"t{i}", "scopes": ["read", "write"]}, operator))["secret"]
            senders.append(Trickle(token, i))
        # Each has some history, so that they outgrow their inline fragments at the steady rate, and not all long after the run.
        for sender in senders:
            sender.sent = 1 + sender.rng.randrange(LINE_SHARE)
            call(server.port, "POST", EVENTS, b"".join(line(sender.rng) for _ in range(sender.sent)), JSON, sender.token)

        before = counters(server, operator)
        waits = asyncio.run(trickle(server, catalog, senders, args.seconds))
        used = counters(server, operator) - before
        for sender in senders:
            rows = json.loads(ask(server.port, "SELECT count(*) FROM logs", sender.token))["rows"]
            if rows != [[sender.sent]]:
                sys.exit(f"WRONG: a tenant has {rows} of {sender.sent} events")
        print(f"\n{args.tenants} tenants, {CORES} cores: p50 {percentile(waits, 0.5):.0f} ms, p99 {percentile(waits, 0.99):.0f} ms")
        print(f"a second: {used['puts'] / args.seconds:.2f} PUTs, {used['merges'] / args.seconds:.1f} merges, {used['cpu'] / args.seconds:.2f} s of the node's CPU")
        print(f"a write, with its share of the jobs: {used['transactions'] / len(waits):.2f} transactions, {used['statements'] / len(waits):.2f} statements")


def fragments(args: argparse.Namespace) -> None:
    """A query lists the fragments of 15 minutes, and rules each out by the catalog's record of it. That is all its planning."""
    with (
        postgres_server(options="-c fsync=off -c wal_level=minimal -c max_wal_senders=0 -c max_wal_size=16GB -c maintenance_work_mem=1GB") as catalog,
        tempfile.TemporaryDirectory(prefix="store-") as store,
    ):
        flags = ["--catalog", catalog, "--store", store, "--scrub-rate", "0"]  # the fragments have no files to verify
        with node(args.varve, *flags) as server:
            post(server.port, EVENTS, {"service": "api"})
        began, filled = time.monotonic(), time.time()
        fill = Path(__file__).with_name("fill_catalog.sql").read_text()
        psql(catalog, f"SET fill.count = {args.fragments}; ALTER TABLE fragments SET (autovacuum_enabled = off); {fill}")
        size = psql(catalog, "SELECT pg_size_pretty(pg_total_relation_size('fragments'))")
        print(f"{args.fragments} fragments over 30 days take {size}, and {time.monotonic() - began:.0f} s to fill in")

        with node(args.varve, *flags) as server:
            rng, times = random.Random(1), []
            for _ in range(100):  # each at another time, so that the node has no listing for it
                end = filled - rng.uniform(0, 29 * 86400)
                sql = f"SELECT count(*) FROM logs WHERE service = 'absent' AND timestamp BETWEEN to_timestamp({end - 900}) AND to_timestamp({end})"
                began = time.monotonic()
                reply = json.loads(ask(server.port, sql))
                times.append(1000 * (time.monotonic() - began))
                if reply["rows"] != [[0]] or reply["stats"]["fragments_pruned"] < args.fragments:
                    sys.exit(f"WRONG: {reply}")
            peak = peak_rss(server.process.pid) >> 20
            print(f"a query of 15 minutes, which lists about {args.fragments * 960 // (30 * 86400)}: first {times[0]:.1f} ms,", end=" ")
            print(f"median {statistics.median(times):.1f} ms, slowest {max(times):.1f} ms; the node's peak memory is {peak} MiB")
            try:
                reply = json.loads(ask(server.port, "SELECT count(*) FROM logs WHERE service = 'absent'"))["rows"]
            except Refusal as refusal:
                reply = json.loads(refusal.body)["error"]["message"]
            print(f"with no time range: {reply}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--varve", type=Path, default=Path("bin/varve"))
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("tenants", help=tenants.__doc__)
    command.add_argument("--tenants", type=int, default=1000)
    command.add_argument("--seconds", type=int, default=300)
    command.set_defaults(run=tenants)
    command = commands.add_parser("fragments", help=fragments.__doc__)
    command.add_argument("--fragments", type=int, default=10_000_000)
    command.set_defaults(run=fragments)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()

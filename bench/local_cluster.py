#!/usr/bin/env python3
"""Run a cluster on loopback until Ctrl-C: PostgreSQL, SeaweedFS, two writers, three readers and a worker. Nothing is kept."""

import signal
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from services import KEYS, node, postgres_server, s3_server, store_address

FIRST = ["--listen", "127.0.0.1:7440", "--pg-listen", "127.0.0.1:7432", "--demo"]


def main(program: Path) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        catalog = stack.enter_context(postgres_server())
        store = store_address(stack.enter_context(s3_server()))
        shared = ["--catalog", catalog, "--store", store, "--memory", "1GiB"]
        print(f"{'ROLE':8}{'PID':>8}  {'ADDRESS':24}LOG")
        for i, role in reversed(list(enumerate(["writer", "writer", "reader", "reader", "reader", "worker"]))):
            started = stack.enter_context(node(program, *shared, "--roles", role, *(FIRST if i == 0 else [])))
            print(f"{role:8}{started.process.pid:8}  {f'http://127.0.0.1:{started.port}':24}{started.log}")
        keys = " ".join(f"{name}={value}" for name, value in KEYS.items())
        print(
            f"""
The cluster holds the demo's logs. Open http://127.0.0.1:7440, or in another terminal:

  {program} sql "SELECT * FROM varve.nodes"
  {program} sql "SELECT service, count(*) FROM logs GROUP BY 1"

Kill any node by its PID and ask again, or add one:

  export {keys}
  {program} serve --catalog '{catalog}' --store '{store}' \\
    --roles reader --data "$(mktemp -d)" --listen 127.0.0.1:0 --pg-listen=

Ctrl-C stops everything, and deletes the data.""",
            flush=True,
        )
        with suppress(KeyboardInterrupt):
            signal.pause()


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except RuntimeError as error:
        sys.exit(str(error))

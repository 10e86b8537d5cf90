"""Real services and Varve's nodes on loopback, for the benchmarks and for `make cluster`. Each lives in a temporary folder."""

import hashlib
import hmac
import os
import re
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
POSTGRES, WEED = TOOLS / "postgres/bin", TOOLS / "seaweedfs/bin/weed"

# With static keys nothing asks a metadata service for others.
KEYS = {"AWS_ACCESS_KEY_ID": "varve", "AWS_SECRET_ACCESS_KEY": "loopback-only", "AWS_EC2_METADATA_DISABLED": "true"}
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "VARVE_", "PG"))} | KEYS


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def postgres_server(programs: Path = POSTGRES, options: str = "", follows: str = "") -> Iterator[str]:
    """Give the URL of a new PostgreSQL, or of a standby of the one whose URL it follows."""
    with tempfile.TemporaryDirectory(prefix="postgres-") as scratch:
        user, (port,) = 65534 if os.getuid() == 0 else os.getuid(), free_ports(1)  # it refuses to run as root
        os.chown(scratch, user, -1)

        def run(program: str, *args: str) -> None:
            command = [str(programs.resolve() / program), "-D", "data", *args]
            subprocess.run(command, cwd=scratch, user=user, check=True, stdout=subprocess.DEVNULL)

        if follows:
            run("pg_basebackup", "--dbname", follows, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
        else:
            run("initdb", "--auth=trust", "--username=varve", "--locale=C", "--encoding=UTF8", "--no-sync")
        run("pg_ctl", "start", "--wait", "--log=log", "-o", f"-h 127.0.0.1 -p {port} -k '' -c max_connections=200 {options}")
        try:
            yield f"postgres://varve@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def psql(url: str, statement: str) -> str:
    return subprocess.check_output([POSTGRES / "psql", "-XAtq", url, "-c", statement], text=True, env=ENV).strip()


@contextmanager
def running(command: Sequence[str | Path], log: Path, env: dict[str, str], grace: float) -> Iterator[subprocess.Popen[bytes]]:
    """Run a program in the folder of its log. It is in a session of its own, so that Ctrl-C stops things in order."""
    with log.open("wb") as out:
        process = subprocess.Popen(command, cwd=log.parent, env=env, stdout=out, stderr=out, start_new_session=True)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(grace)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextmanager
def s3_server(buckets: Sequence[str] = ("varve",)) -> Iterator[int]:
    """Give the port of a new SeaweedFS that has some buckets."""
    names = ["master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc", "s3.port"]
    ports = dict(zip(names, free_ports(len(names))))
    flags = ["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=1000", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock", "-s3", "-s3.iam=false", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"]
    with tempfile.TemporaryDirectory(prefix="s3-") as scratch:
        env = {"HOME": scratch, "TMPDIR": scratch, "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"} | KEYS
        log = Path(scratch) / "log"
        with running([WEED, *flags, *(f"-{name}={port}" for name, port in ports.items())], log, env, 0) as process:
            while not accepts(ports["s3.port"]):
                if process.poll() is not None:
                    raise RuntimeError(f"SeaweedFS ended:\n{log.read_text()}")
                time.sleep(0.1)
            master = f"-master=127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"
            script = "".join(f"s3.bucket.create -name {bucket}\n" for bucket in buckets).encode()
            subprocess.run([WEED, "shell", master], input=script, cwd=scratch, env=env, check=True, capture_output=True)
            for bucket in buckets:  # the second write to a new bucket can take longer than a node waits
                for method in "PUT", "PUT", "DELETE":
                    ask_s3(ports["s3.port"], method, f"/{bucket}/first")
            yield ports["s3.port"]


@contextmanager
def kafka_broker() -> Iterator[str]:
    """Give the address of a new Apache Kafka."""
    port, controller = free_ports(2)
    java = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{TOOLS}/kafka/libs/*"]
    own = ["log.dirs=data", f"listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}", f"controller.quorum.voters=1@127.0.0.1:{controller}"]
    with tempfile.TemporaryDirectory(prefix="kafka-") as scratch:
        (Path(scratch) / "properties").write_text((TOOLS.parent / "integration/testdata/kafka.properties").read_text() + "\n".join(own))
        formatting = ["kafka.tools.StorageTool", "format", "--config", "properties", "--cluster-id", "dmFydmUtdGVzdC1icm9rZQ"]
        subprocess.run(java + formatting, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
        log = Path(scratch) / "log"
        with running([*java, "kafka.Kafka", "properties"], log, ENV, 0) as process:
            while not accepts(port):
                if process.poll() is not None:
                    raise RuntimeError(f"Kafka ended:\n{log.read_text()}")
                time.sleep(0.1)
            yield f"127.0.0.1:{port}"


def ask_s3(port: int, method: str, path: str) -> None:
    """Make a small request, signed with version 4 of AWS's scheme."""
    host, now, payload = f"127.0.0.1:{port}", time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), "UNSIGNED-PAYLOAD"
    headers = {"host": host, "x-amz-content-sha256": payload, "x-amz-date": now}
    names, scope = ";".join(headers), f"{now[:8]}/us-east-1/s3/aws4_request"
    canonical = "\n".join([method, path, "", *(f"{name}:{value}" for name, value in headers.items()), "", names, payload])
    key = ("AWS4" + KEYS["AWS_SECRET_ACCESS_KEY"]).encode()
    for part in *scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}":
        key = hmac.digest(key, part.encode(), "sha256")
    credential = f"{KEYS['AWS_ACCESS_KEY_ID']}/{scope}"
    headers["authorization"] = f"AWS4-HMAC-SHA256 Credential={credential}, SignedHeaders={names}, Signature={key.hex()}"
    body = b"first" if method == "PUT" else None
    urllib.request.urlopen(urllib.request.Request(f"http://{host}{path}", body, headers | {"content-type": "text/plain"}, method=method)).close()


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def store_address(port: int, bucket: str = "varve", prefix: str = "") -> str:
    return f"s3://{bucket}/{prefix}?endpoint=http://127.0.0.1:{port}"


@dataclass
class Node:
    process: subprocess.Popen[bytes]
    port: int  # of HTTP
    log: Path


@contextmanager
def node(program: Path, *flags: str) -> Iterator[Node]:
    """Give a `varve serve` that is ready. Unless the flags say otherwise it has a new folder and a free port."""
    with tempfile.TemporaryDirectory(prefix="varve-") as scratch:
        log = Path(scratch) / "log"
        command = [str(program.resolve()), "serve", "--data", "data", "--listen", "127.0.0.1:0", "--pg-listen", "", *flags]
        with running(command, log, ENV, 30) as process:
            while not (ready := re.search(r"msg=ready http=\S+:(\d+) ", log.read_text())):
                if process.poll() is not None:
                    raise RuntimeError(f"varve serve ended:\n{log.read_text()}")
                time.sleep(0.05)
            yield Node(process, int(ready[1]), log)

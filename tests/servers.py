"""Real servers on loopback, and their fixtures."""

import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests import needs

HOST = "127.0.0.1"
TIMEOUT_S = 180


def wait_for(condition, what="the condition", patience_s=TIMEOUT_S, every_s=0.1):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(every_s)
    return result


def free_ports(count):
    """Find free ports below the ephemeral range. The port 10000 above each is free too, for SeaweedFS's gRPC."""
    ports = set()
    while len(ports) < count:
        port = random.randrange(12000, 22000)
        with suppress(OSError), socket.create_server((HOST, port)), socket.create_server((HOST, port + 10000)):
            ports.add(port)
    return list(ports)


def make_certificate(folder):
    """Write ca.pem, and server.pem with server.key for the loopback address."""
    new = [needs.program("openssl"), "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    authority = "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=critical,keyCertSign"
    server = "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
    server += f" -addext subjectAltName=IP:{HOST} -addext basicConstraints=CA:FALSE"
    for options in (authority, server):
        subprocess.run([*new, *options.split()], cwd=folder, check=True, capture_output=True)


def unprivileged(folder):
    """Return the start of a command for a server that refuses to run as root, and give that user its folder."""
    if os.geteuid() != 0:
        return []
    nobody = pwd.getpwnam("nobody")
    for path in (folder, *folder.rglob("*")):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]


class Server:
    """A server process, which can be stopped and started again on the same port and folder."""

    def __init__(self, folder, command, port, env=None):
        self.folder, self.command, self.port, self.env = folder, command, port, env or dict(os.environ)
        self.process = None

    def start(self):
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=self.env, stdout=output, stderr=output, start_new_session=True
            )

        def is_up():
            assert self.process.poll() is None, log.read_text()[-3000:]
            with suppress(Exception):
                self.probe()
                return True

        wait_for(is_up, f"{self.command[0]} to start", every_s=0.3)

    def probe(self):
        socket.create_connection((HOST, self.port), timeout=5).close()

    def stop(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @contextmanager
    def running(self):
        try:
            self.start()
            yield self
        finally:
            self.stop()


class S3Server(Server):
    """All tests share one bucket, because on SeaweedFS each further bucket would claim seven volumes."""

    bucket = "archive"

    @property
    def url(self):
        return f"http://{HOST}:{self.port}"

    def client(self, service="s3"):
        import boto3
        from botocore.config import Config

        return boto3.client(service, endpoint_url=self.url, config=Config(retries={"total_max_attempts": 1}))

    def probe(self):
        super().probe()
        client = self.client()
        with suppress(client.exceptions.BucketAlreadyExists, client.exceptions.BucketAlreadyOwnedByYou):
            client.create_bucket(Bucket=self.bucket)
        # A new SeaweedFS can hold an early write for 20 s. A test's client would retry, and the first try land late.
        for _ in range(5):
            client.put_object(Bucket=self.bucket, Key="ready", Body=b"ready")


class Seaweed(S3Server):
    def __init__(self, folder, *flags):
        master, volume, filer, s3 = free_ports(4)
        self.filer_port = filer
        command = [
            *(needs.program("weed"), "server", f"-dir={folder}", f"-ip={HOST}", f"-ip.bind={HOST}"),
            *("-master.telemetry=false", f"-master.port={master}", f"-volume.port={volume}", f"-filer.port={filer}"),
            *("-s3", f"-s3.port={s3}", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=256", "-volume.max=100"),
            *("-volume.preStopSeconds=0", "-volume.minFreeSpace=100MiB", *flags),
        ]
        super().__init__(folder, command, s3)


class Moto(S3Server):
    """S3 where SeaweedFS isn't installed, and what it lacks: SQS, SNS, event notifications and cold storage."""

    def __init__(self, folder):
        (port,) = free_ports(1)
        super().__init__(folder, [sys.executable, "-P", needs.ROOT / "tests/moto_server.py", HOST, str(port)], port)


class Redis(Server):
    def __init__(self, folder):
        (port,) = free_ports(1)
        command = [needs.program("redis-server"), "--bind", HOST, "--port", str(port), "--save", ""]
        super().__init__(folder, command, port)
        self.url = f"redis://{HOST}:{port}/0"


class RabbitMQ(Server):
    CONSUMER_TIMEOUT_S = 3

    def __init__(self, folder):
        port, distribution, mapper = free_ports(3)
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.default = {HOST}:{port}\n"
            f"distribution.listener.interface = {HOST}\n"
            f"consumer_timeout = {self.CONSUMER_TIMEOUT_S * 1000}\n"
        )
        (folder / "advanced.config").write_text("[{rabbit, [{channel_tick_interval, 1000}]}].\n")
        places = {"CONFIG_FILE": "rabbitmq.conf", "ADVANCED_CONFIG_FILE": "advanced.config", "MNESIA_BASE": "data"}
        places |= {"LOG_BASE": "logs", "ENABLED_PLUGINS_FILE": "plugins"}
        env = os.environ | {f"RABBITMQ_{name}": str(folder / place) for name, place in places.items()}
        env |= {"HOME": str(folder), "RABBITMQ_NODENAME": "test@localhost", "RABBITMQ_DIST_PORT": str(distribution)}
        env |= {"ERL_EPMD_ADDRESS": HOST, "ERL_EPMD_PORT": str(mapper)}
        env |= {"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none"}  # no spinning
        # Debian's command on the PATH is a wrapper for the system's service, with that service's user and folders.
        server = shutil.which("/usr/lib/rabbitmq/bin/rabbitmq-server") or needs.program("rabbitmq-server")
        # Erlang would start its port mapper as a daemon, out of reach of `stop`.
        script = f'"{needs.program("epmd")}" & sleep 1; exec "{server}"'
        super().__init__(folder, ["sh", "-c", script], port, env)
        self.url = f"amqp://guest:guest@{HOST}:{port}//"


class Postgres(Server):
    """PostgreSQL with pgvector. Its collation is a language's, as most servers' is, and not the order of bytes."""

    PASSWORD = "s3cret"

    def __init__(self, folder, *settings):
        (port,) = free_ports(1)
        program = needs.postgres_with_pgvector()
        (folder / "password").write_text(self.PASSWORD)
        as_user = unprivileged(folder)
        options = "-D data -U admin --pwfile password -A password -E UTF8 --no-sync --locale C --locale-provider icu"
        create = [*as_user, program.with_name("initdb"), *options.split(), "--icu-locale", "en"]
        subprocess.run(create, cwd=folder, check=True, capture_output=True)
        settings = [f"listen_addresses={HOST}", f"port={port}", "unix_socket_directories=", "fsync=off", *settings]
        super().__init__(folder, [*as_user, program, "-D", "data", *(f"--{each}" for each in settings)], port)
        self.url = f"postgresql://admin:{self.PASSWORD}@{HOST}:{port}/postgres"

    def connect(self):
        import psycopg

        return psycopg.connect(self.url, autocommit=True)

    def probe(self):
        self.connect().close()

    def stop(self):
        self.process.send_signal(signal.SIGQUIT)  # its children are outside its process group, so it must end them
        self.process.wait()


class Nginx(Server):
    """A TLS proxy in front of `upstream`, set up as docs/operations.md says. Its authority is ca.pem in its folder."""

    CONFIGURATION = """
        daemon off; master_process off; user root; pid {folder}/nginx.pid; events {{}}
        http {{
            access_log off; {temporary_paths}
            server {{
                listen {host}:{port} ssl; ssl_certificate server.pem; ssl_certificate_key server.key;
                location / {{
                    proxy_pass {upstream};
                    proxy_set_header Host $http_host;
                    proxy_set_header X-Forwarded-Proto $scheme;
                    proxy_buffering off;
                    client_max_body_size 0;
                }}
            }}
        }}
    """

    def __init__(self, folder, upstream):
        (port,) = free_ports(1)
        super().__init__(folder, [needs.program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"], port)
        self.url = f"https://{HOST}:{port}"
        make_certificate(folder)
        modules = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")
        paths = " ".join(f"{name}_temp_path {folder}/{name};" for name in modules)
        values = {"folder": folder, "temporary_paths": paths, "host": HOST, "port": port, "upstream": upstream}
        (folder / "nginx.conf").write_text(self.CONFIGURATION.format(**values))


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    with Seaweed(tmp_path_factory.mktemp("seaweed")).running() as server:
        yield server


@pytest.fixture(scope="session")
def moto_server(tmp_path_factory):
    with Moto(tmp_path_factory.mktemp("moto")).running() as server:
        yield server


@pytest.fixture
def moto(moto_server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", moto_server.url)
    return moto_server


@pytest.fixture
def redis_server(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")).running() as server:
        yield server


@pytest.fixture(scope="module")
def rabbitmq(tmp_path_factory):
    with RabbitMQ(tmp_path_factory.mktemp("rabbitmq")).running() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with tempfile.TemporaryDirectory() as folder, Postgres(Path(folder)).running() as server:
        yield server


@pytest.fixture(scope="session")
def s3_server(request):
    """SeaweedFS where it is installed, and always in CI. Otherwise moto, which needs no system program."""
    return request.getfixturevalue("seaweed" if shutil.which("weed") or os.environ.get("CI") else "moto_server")


@pytest.fixture
def s3_root(s3_server, monkeypatch):
    """An empty `s3://bucket/prefix`, with boto3 pointed at its server."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server.url)
    return f"s3://{s3_server.bucket}/{uuid.uuid4().hex}"


@pytest.fixture(params=["folder", "s3"])
def any_root(request, tmp_path):
    """Runs the test on an empty folder, and again on S3."""
    return str(tmp_path / "root") if request.param == "folder" else request.getfixturevalue("s3_root")

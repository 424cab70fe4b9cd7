"""A real Caddy, with the shipped Caddyfile, and a real PgBouncer. Without them, tests skip."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.servers import eventually, free_port

DEPLOY = Path(__file__).parents[1] / "deploy"


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(
        f"needs {name}"
    )


@contextmanager
def listening(command, port, **options):
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    )

    def answers():
        assert process.poll() is None, f"{command[0]} did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        eventually(answers)
        yield port
    finally:
        process.kill()
        process.wait()


def caddy(folder, ports, **more):
    port, file = free_port(), folder / "Caddyfile"
    shipped = (DEPLOY / "Caddyfile").read_text()
    file.write_text(shipped.replace("{\n", "{\n\tadmin off\n\tdefault_bind 127.0.0.1\n", 1))
    variables = {
        "DOMAIN": f"http://:{port}",
        "UPSTREAMS": " ".join(f"127.0.0.1:{upstream}" for upstream in ports),
        "HOME": str(folder),
    }
    return listening([program("caddy"), "run", "--config", file], port, env=variables | more)


@contextmanager
def pgbouncer(postgres_port):
    """In transaction mode, with fewer server connections than there are clients."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={postgres_port} user=pagebandit\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 5\n"
        )
        user = [] if os.geteuid() else ["--user=nobody"]
        with listening([program("pgbouncer"), *user, f"{folder}/pgbouncer.ini"], port):
            yield f"postgresql://pagebandit@127.0.0.1:{port}/postgres?sslmode=disable&pgbouncer=true"

"""The private Postgres cluster in the data folder.

It listens only on a socket in a folder that nobody else can enter. Whoever holds the lock file owns
it: starts it, restarts it and stops it. Other commands connect to it while it runs.
"""

import fcntl
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from pagebandit.model.refusal import Refusal
from pagebandit.store.postgres.binaries import find_binaries

START_SECONDS = 120.0  # recovery after a crash can take a while
# While its log grows, Postgres holds up every commit to fill each new file with zeros. That can
# take 50 ms at the usual 16 MB. Smaller files make it a short wait, more often.
LOG_FILE_MEGABYTES = 2
SETTINGS = {
    "listen_addresses": "",
    "wal_buffers": "16MB",  # these two would otherwise shrink with the files
    "min_wal_size": "64MB",
    "log_min_error_statement": "panic",  # statements and details may quote visitors' data
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}
CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


class Cluster:
    def __init__(self, data_dir: Path) -> None:
        self.folder = data_dir / "postgres"
        self._log = data_dir / "postgres.log"
        self._lock: IO[str] | None = None
        self._sockets: str | None = None
        self.process: subprocess.Popen[bytes] | None = None

    def claim(self) -> bool:
        """Becomes the cluster's owner, unless another process is."""
        lock = self.folder.with_suffix(".lock").open("w")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            return False
        self._lock = lock
        return True

    def url(self) -> str | None:
        """Where the cluster answers, if it is ready."""
        lines = self._pid_file()
        if len(lines) < 8 or lines[7].strip() != "ready":
            return None
        if self.process and lines[0] != str(self.process.pid):
            # The pid file was left by an earlier server, so its socket is not ours.
            return None
        return f"postgresql://pagebandit@/postgres?host={quote(lines[4])}&port={lines[3]}"

    def start(self) -> str:
        """Makes the cluster if need be, and returns its URL once it is ready."""
        process = self.spawn()
        deadline = time.monotonic() + START_SECONDS
        while not (url := self.url()):
            if process.poll() is not None or time.monotonic() > deadline:
                raise Refusal(f"Postgres did not start: {self._last_words()}")
            time.sleep(0.02)
        return url

    def spawn(self) -> "subprocess.Popen[bytes]":
        if not self.folder.exists():
            self._initialise()
        binaries = find_binaries((self.folder / "PG_VERSION").read_text().strip())
        self._stop_orphan(binaries)
        if self.folder.stat().st_uid == 0:  # a copy that root made, which Postgres could not read
            for path in (*self.folder.rglob("*"), self.folder):
                _hand_over(path)
        # The folder is in /tmp because a socket's path may have only about 100 bytes.
        if self._sockets is None:
            self._sockets = tempfile.mkdtemp(prefix="pagebandit-", dir="/tmp")
            _hand_over(Path(self._sockets))
        socket = {"unix_socket_directories": self._sockets, "port": "5432"}
        settings = SETTINGS | _sizes(self.folder) | socket
        options = [f"--{key}={value}" for key, value in settings.items()]
        self.process = self._run(binaries / "postgres", self.folder, *options)
        return self.process

    def stop(self) -> None:
        if self.process:
            self.process.send_signal(signal.SIGINT)  # a fast, clean shutdown
            try:
                self.process.wait(60)
            except subprocess.TimeoutExpired:
                self.process.send_signal(signal.SIGQUIT)
                self.process.wait()
        if self._sockets:
            shutil.rmtree(self._sockets, ignore_errors=True)
        if self._lock:
            self._lock.close()
        self.process = self._sockets = self._lock = None

    def _initialise(self) -> None:
        """Works under another name, so that an interrupted start leaves no half-made cluster."""
        initdb, fresh = find_binaries() / "initdb", self.folder.with_suffix(".new")
        shutil.rmtree(fresh, ignore_errors=True)
        fresh.mkdir(mode=0o700)
        _hand_over(fresh)
        options = ("--username=pagebandit", "--auth=trust", "--encoding=UTF8", "--locale=C")
        if self._run(initdb, fresh, *options, f"--wal-segsize={LOG_FILE_MEGABYTES}").wait():
            raise Refusal(f"Postgres could not make its cluster: {self._last_words()}")
        fresh.rename(self.folder)

    def _stop_orphan(self, binaries: Path) -> None:
        """Stops a server whose owner was killed, if it runs in this very folder.

        The pid file alone proves nothing. Its process id may have been reused, and in a copy of a
        data folder it names the server of the original.
        """
        lines = self._pid_file()
        if len(lines) < 5 or lines[4] == self._sockets:
            return
        runs_here = self._runs_here(binaries, lines[4], lines[3])
        if runs_here:
            with suppress(ProcessLookupError):
                os.kill(int(lines[0]), signal.SIGINT)
            deadline = time.monotonic() + START_SECONDS
            while self._pid_file() and time.monotonic() < deadline:
                time.sleep(0.05)
            with suppress(OSError):
                os.rmdir(lines[4])
        elif runs_here is False:
            (self.folder / "postmaster.pid").unlink()

    def _runs_here(self, binaries: Path, sockets: str, port: str) -> bool | None:
        """Whether the server at this socket sees a file that is put here. None if none answers."""
        server = ["-h", sockets, "-p", port, "-U", "pagebandit", "-d", "postgres"]
        deadline = time.monotonic() + START_SECONDS
        while subprocess.run([binaries / "pg_isready", "-q", *server], check=False).returncode < 2:
            with tempfile.NamedTemporaryFile(dir=self.folder, prefix="probe-") as probe:
                query = (
                    f"select pg_stat_file('{Path(probe.name).name}', true) is distinct from null"
                )
                command = [str(binaries / "psql"), *server, "-XAtwc", query]
                answer = subprocess.run(command, capture_output=True, check=False)
            if not answer.returncode:
                return answer.stdout.strip() == b"t"
            if time.monotonic() > deadline:  # it is still starting or stopping
                break
            time.sleep(0.2)
        return None

    def _run(self, program: Path, folder: Path, *options: str) -> "subprocess.Popen[bytes]":
        descriptor = os.open(folder, os.O_RDONLY)
        path, identity = str(folder.resolve()), dict[str, Any]()
        if account := _account():
            # That user may not be let through the folders above, as under /root, but can use
            # a descriptor that is already open.
            path = f"/proc/self/fd/{descriptor}"
            identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        try:
            with self._log.open("ab") as log:
                return subprocess.Popen(
                    [program, "-D", path, *options],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd="/",
                    env={"PATH": os.defpath, "LC_ALL": "C"},
                    pass_fds=[descriptor],
                    start_new_session=True,
                    **identity,
                )
        except PermissionError:
            raise Refusal(
                f"Postgres will not run as root, and other users cannot run {program}; install it "
                "where they can, or start pagebandit as an ordinary user"
            ) from None
        finally:
            os.close(descriptor)

    def _pid_file(self) -> list[str]:
        try:
            return (self.folder / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return []

    def _last_words(self) -> str:
        lines = self._log.read_text(errors="replace").strip().splitlines()[-3:]
        return f"{' '.join(lines)} (from {self._log})"


def _sizes(folder: Path) -> dict[str, str]:
    """Each new visitor changes a random page of their index, which takes 50 MB a million.

    So the buffers should hold it, and checkpoints be rare, since after one each page is logged
    whole again. Both are limits: Postgres takes the memory and the disk only as it needs them.
    """
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for limit in CONTAINER_LIMITS:
        # The file is missing, or holds no number, where no container limits the memory.
        with suppress(OSError, ValueError):
            memory = min(memory, int(Path(limit).read_text()))
    buffers, log = memory // 8 >> 20, shutil.disk_usage(folder).total // 10 >> 20
    return {
        "shared_buffers": f"{min(max(buffers, 128), 4096)}MB",
        "max_wal_size": f"{min(max(log, 64), 8192)}MB",
    }


def _account() -> pwd.struct_passwd | None:
    """Whom Postgres runs as when we are root, which it refuses to be."""
    if os.geteuid():
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def _hand_over(path: Path) -> None:
    if account := _account():
        os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)

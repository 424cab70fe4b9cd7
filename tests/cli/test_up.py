import signal

import httpx
import psutil

from tests.servers import Server, eventually, run

FILE = 'name = "x"\ndelay = "1s"\n[features.title.variants]\ncalm = 1\nbold = 2\n'


def gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))


def test_up_needs_no_database_restarts_each_part_and_leaves_nothing_behind(tmp_path):
    folder = tmp_path / "a folder with spaces"
    folder.mkdir(mode=0o700)
    (folder / "x.toml").write_text(FILE)
    with Server(folder, None, "x.toml", PAGEBANDIT_ADMIN_TOKEN="") as server:
        token = folder / ".pagebandit/admin-token"
        assert token.stat().st_mode & 0o077 == 0
        admin = {"authorization": f"Bearer {token.read_text().strip()}"}
        first = server.decide("x", "u1")
        assert "another pagebandit is using" in run("up", "--port", 0, cwd=folder).stderr
        for word in ("worker", "trainer", "-D"):
            server.children(word)[0].kill()

        def recovered():
            try:
                report = server.http.get("/v1/experiments/x/report", headers=admin)
            except httpx.TransportError:
                return False
            return report.is_success and report.json()["trained"] == 1

        eventually(recovered)
        assert server.decide("x", "u1") == first
        assert "x" in run("list", cwd=folder).stdout
        parts = server.children()
        server.popen.send_signal(signal.SIGINT)
        assert server.stop() == 0
    assert gone(parts)
    assert "running" in run("list", cwd=folder).stdout  # by itself, with `up` stopped


def test_after_up_itself_is_killed_the_next_one_takes_over(tmp_path):
    (tmp_path / "x.toml").write_text(FILE)
    killed = Server(tmp_path, None, "x.toml")
    first, parts = killed.decide("x", "u1"), killed.children()
    killed.stop(signal.SIGKILL)
    with Server(tmp_path, None) as server:
        assert server.decide("x", "u1") == first
        eventually(lambda: gone(parts))

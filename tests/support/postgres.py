"""A throwaway PostgreSQL with pgvector, on loopback. The benchmarks use it too."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

_NOBODY = 65534


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class Postgres:
    """`installation` is a conda environment. PostgreSQL refuses root, who runs it as nobody."""

    def __init__(self, installation, settings=(), saved=None):
        self.port, self._settings, self._names = free_port(), settings, itertools.count(1)
        self._root = Path(tempfile.mkdtemp(prefix="afterword-postgres-", dir="/tmp"))
        self._data, self._bin = self._root / "data", Path(installation).resolve() / "bin"
        self._user = {}
        if os.geteuid() == 0:
            self._user = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
            os.chown(self._root, _NOBODY, _NOBODY)
        if saved:
            shutil.copytree(saved, self._data)
            for path in (self._data, *self._data.rglob("*")) if self._user else ():
                os.chown(path, _NOBODY, _NOBODY)
        else:
            self.run("initdb", self._data, "-U", "afterword", "-E", "UTF8", "--no-locale", "-N")
        self.start()

    def start(self):
        settings = (
            *(f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories="),
            *self._settings,
        )
        options = " ".join(f"-c {setting}" for setting in settings)
        self.run("pg_ctl", "start", "-D", self._data, "-l", self._root / "log", "-o", options)

    def crash(self):
        """Stop without a checkpoint, so that the next start has to recover."""
        self.run("pg_ctl", "stop", "-D", self._data, "-m", "immediate")

    def database(self):
        """The URL of a new, empty one."""
        name = f"team{next(self._names)}"
        self.run("createdb", "-h", "127.0.0.1", "-p", self.port, "-U", "afterword", name)
        return self.url(name)

    def url(self, name):
        return f"postgresql://afterword@127.0.0.1:{self.port}/{name}"

    def save(self, folder):
        """Stop, and keep the data for a later one to start from."""
        self.run("pg_ctl", "stop", "-D", self._data, "-m", "fast")
        Path(shutil.copytree(self._data, f"{folder}.{os.getpid()}")).rename(folder)

    def run(self, program, *arguments):
        argv = list(map(str, [self._bin / program, *arguments]))
        env = {"PATH": "/usr/bin:/bin", "TZ": "GMT"}
        done = subprocess.run(argv, cwd=self._root, env=env, capture_output=True, **self._user)
        assert not done.returncode, done.stderr.decode()
        return done.stdout

    def close(self):
        if (self._data / "postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self._root)

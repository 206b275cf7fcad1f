"""What the benchmarks share: a throwaway home, a bare MCP client, timing and tables.

They measure the `afterword` that is installed beside the Python that runs them.
"""

import contextlib
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("AFTERWORD_TEST_CACHE") or ROOT / ".test-cache").resolve()
BIN = Path(sys.executable).parent
AFTERWORD = str(BIN / "afterword")
# All that is taken from the real environment: what the model download needs.
_PASSED_ON = ("HF_HUB_", "HF_ENDPOINT", "SSL_CERT_", "REQUESTS_CA", "HTTP_PROXY", "HTTPS_PROXY")


class Home:
    """A home, a data directory and a git checkout named `shop`, all gone after the `with`.

    `model` is a value for `recall.model`: the default if None, keywords only if "none".
    `store` is a `memories.db` to start from, such as `stores.cached` returns.
    """

    def __init__(self, model=None, store=None):
        self.root = Path(tempfile.mkdtemp(prefix="afterword-benchmark-")).resolve()
        self.data, self.project = self.root / "data", self.root / "shop"
        self.env = {
            key: value for key, value in os.environ.items() if key.upper().startswith(_PASSED_ON)
        } | {
            "HOME": str(self.root),
            "CLAUDE_CONFIG_DIR": str(self.root / ".claude"),
            "AFTERWORD_HOME": str(self.data),
            "HF_HOME": str(CACHE / "hub"),
            "PATH": os.pathsep.join([str(BIN), "/usr/local/bin", os.defpath]),
            "LANG": "C.UTF-8",
            "USER": "dev",
        }
        if model:
            self.env["AFTERWORD_RECALL_MODEL"] = model
        self._servers = []
        self.project.mkdir()
        self.execute(["git", "init", "-q", "-b", "main"])
        if model != "none":
            self.run("reindex")  # which fetches the model
        if store:
            self.data.mkdir(mode=0o700, exist_ok=True)
            shutil.copyfile(store, self.data / "memories.db")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.close()
        shutil.rmtree(self.root)

    def execute(self, argv, stdin="", env=None):
        """The command's output. A failure ends the benchmark."""
        done = subprocess.run(
            list(map(str, argv)),
            input=stdin.encode(),
            cwd=self.project,
            env=self.env | (env or {}),
            capture_output=True,
        )
        if done.returncode:
            sys.exit(f"{argv} failed: {done.stderr.decode()}")
        return done.stdout.decode()

    def run(self, *arguments, **options):
        return self.execute([AFTERWORD, *arguments], **options)

    def load(self, records, *arguments, **options):
        """Import records in the format of `afterword export`."""
        path = self.root / "records.jsonl"
        path.write_text("".join(json.dumps(one) + "\n" for one in records), encoding="utf-8")
        return self.run("import", path, *arguments, **options)

    def hook(self, event, *arguments, session="s1", **fields):
        """Fire a command hook as the client would, and return what it printed."""
        payload = json.dumps({"session_id": session, "cwd": str(self.project), **fields})
        return self.run("hook", event, *arguments, stdin=payload, env=self._as_client())

    def mcp(self, *arguments, env=None):
        """A server that has answered its handshake."""
        variables = self.env | self._as_client() | (env or {})
        self._servers.append(server := Server([AFTERWORD, *arguments, "mcp"], self, variables))
        return server

    def encoder(self):
        """This home's model, in the benchmark's own process."""
        from afterword.embedding import download
        from afterword.embedding.encoder import Encoder
        from afterword.machine.settings import Settings

        name = self.env.get("AFTERWORD_RECALL_MODEL", Settings().recall_model)
        folder = self.data / "models" / name.replace("/", "--")
        return Encoder(name, download.find(str(folder if folder.exists() else name)))

    def faults(self):
        """Hooks hide their faults, and a hook that fails early looks fast."""
        log = self.data / "faults.log"
        return log.read_text(encoding="utf-8") if log.exists() else ""

    def _as_client(self):
        return {"CLAUDECODE": "1", "CLAUDE_PROJECT_DIR": str(self.project)}


class Server:
    def __init__(self, argv, home, env):
        self._cwd, self._id = str(home.project), 0
        self.process = subprocess.Popen(
            argv, cwd=home.project, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        client = {"name": "benchmarks", "version": "1"}
        self.request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self._write({"method": "notifications/initialized"})

    def request(self, method, /, **params):
        self._id += 1
        self._write({"id": self._id, "method": method, "params": params})
        while (message := json.loads(self.process.stdout.readline())).get("id") != self._id:
            pass
        return message["result"]

    def call(self, tool, /, **arguments):
        result = self.request("tools/call", name=tool, arguments=arguments)
        text = "".join(block["text"] for block in result["content"])
        if result.get("isError"):
            sys.exit(f"{tool} failed: {text}")
        return text

    def hook(self, event, session="s1", **fields):
        """Fire a resident hook as the client would, and return its reply."""
        return self.call("hook", event=event, session_id=session, cwd=self._cwd, **fields)

    def peak_megabytes(self):
        """Linux only, as is `cpu_milliseconds`."""
        status = Path(f"/proc/{self.process.pid}/status").read_text(encoding="utf-8")
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def cpu_milliseconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_bytes().rpartition(b")")[2].split()
        return (int(fields[11]) + int(fields[12])) * 1000 / os.sysconf("SC_CLK_TCK")

    def settle(self):
        """Wait until its chores are done."""
        before = None
        while before != (before := self.cpu_milliseconds()):
            time.sleep(1)

    def close(self):
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        self.process.wait()
        self.process.stdout.close()

    def _write(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()


def context_of(reply):
    """What a hook's reply puts in front of the model."""
    return json.loads(reply or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")


def read_lines(path):
    with open(path, encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def milliseconds(action, *arguments, **options):
    start = time.perf_counter()
    action(*arguments, **options)
    return (time.perf_counter() - start) * 1000


def median_and_p95(values):
    return statistics.median(values), statistics.quantiles(values, n=20, method="inclusive")[-1]


def percent(outcomes):
    return f"{100 * statistics.mean(map(bool, outcomes)):.1f}%"


def table(header, rows):
    """Markdown, with every column but the first set to the right."""
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def hardware():
    processor = platform.machine()
    with contextlib.suppress(OSError, IndexError):
        described = Path("/proc/cpuinfo").read_text(encoding="utf-8").split("model name")[1]
        processor = described.partition(":")[2].partition("\n")[0].strip()
    python = platform.python_version()
    return f"{os.cpu_count()} cores ({processor}), {platform.system()}, Python {python}"


def say(text):
    """Progress goes to stderr, so that stdout is the result."""
    print(text, file=sys.stderr, flush=True)

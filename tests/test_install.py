"""Installing: by the script, and from a wheel or a git URL with pip and uv."""

import json
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from afterword import __version__
from support import needs
from support.wiring import files_in, read
from support.world import BIN, World

ROOT = Path(__file__).parents[1]
CLONED = ("src", "scripts", "pyproject.toml", "requirements.lock", "README.md", "LICENSE")


@pytest.fixture
def machine(tmp_path):
    """A world with an odd home, a clone, and no `afterword` on its PATH."""
    world = World(tmp_path.resolve() / "Zoë [at work]")
    world.clone = world.repository("clone")
    for name in CLONED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, world.clone / name, ignore=lambda *_: ["__pycache__"])
        else:
            shutil.copy(ROOT / name, world.clone)
    world.git("add", ".", cwd=world.clone)
    world.git("commit", "-qm", "Release", cwd=world.clone)
    world.env |= {
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "PYTHON": str(Path(sys.executable).resolve()),
        "PIP_CACHE_DIR": str(needs.CACHE / "pip"),
        "PIP_COMPILE": "0",
        "UV_CACHE_DIR": str(needs.CACHE / "uv"),
        "UV_NATIVE_TLS": "1",
    }
    return world


def assert_works(world, program):
    """Outside the clone, and with the files that are not Python."""
    assert world.execute([program, "--version"]).stdout.split()[-1] == __version__
    world.execute([program, "add", "Installed and running"])
    assert "Installed and running" in world.execute([program, "search", "running"]).stdout
    (package,) = Path(program).resolve().parents[1].glob("lib/*/site-packages/afterword")
    assert set(files_in(world.clone / "src" / "afterword")) <= set(files_in(package))


def test_the_script_installs_sets_up_and_upgrades(machine):
    program = machine.home / ".local" / "bin" / "afterword"

    def install():
        return machine.execute(["./scripts/install", "--no-model"], cwd=machine.clone, timeout=900)

    done = install()
    assert "Invoices are rounded half-even" in done.stdout and "--from git" not in done.stdout
    assert f'export PATH="{program.parent}:$PATH"' in done.stderr
    assert machine.git("status", "--porcelain", cwd=machine.clone) == ""
    assert_works(machine, program)
    wired = files_in(machine.config)

    version = machine.clone / "src" / "afterword" / "__init__.py"
    version.write_text(version.read_text().replace(__version__, "99.0"))
    assert "already wired" in install().stdout and files_in(machine.config) == wired
    assert machine.execute([program, "--version"]).stdout == "afterword 99.0\n"

    shutil.rmtree(machine.clone)
    hook = read(machine.config / "settings.json")["hooks"]["SessionStart"][0]["hooks"][1]
    payload = json.dumps({"session_id": "s1", "cwd": str(machine.project)})
    said = machine.execute([hook["command"], *hook["args"]], stdin=payload).stdout
    assert "Installed and running" in said

    removal = machine.execute([program, "uninstall"]).stdout.rpartition("the program: ")[2]
    machine.execute(["sh", "-c", removal])
    assert files_in(machine.home / ".local") == {} and not program.is_symlink()


def test_the_script_says_when_there_is_no_recent_python(machine):
    tools = machine.root / "tools"
    tools.mkdir()
    for name in ("dirname", "mkdir"):
        (tools / name).symlink_to(shutil.which(name))
    env = {"PATH": tools, "PYTHON": "/bin/false"}
    done = machine.execute([machine.clone / "scripts" / "install"], env=env, code=1)
    assert done.stderr.startswith("install: Python 3.11 or later is needed")


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_runs_outside_the_checkout(machine, installer, source):
    python, uv = machine.env["PYTHON"], BIN / "uv"
    (plain := machine.root.parent / "afterword").symlink_to(machine.clone)  # a URL's kind of path
    wanted = f"git+{plain.as_uri()}"
    if source == "wheel":
        machine.execute([uv, "build", "--wheel", "--python", python, "-o", plain / "dist", plain])
        (wanted,) = plain.glob("dist/*.whl")
    if installer == "uv":
        machine.execute([uv, "tool", "install", "--python", python, wanted], timeout=900)
        assert_works(machine, machine.home / ".local" / "bin" / "afterword")
        return
    # The script's test has pip fetch the dependencies. Here they are borrowed, to save a minute.
    venv = machine.root / "venv"
    machine.execute([python, "-m", "venv", "--without-pip", venv])
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin" / "python"]
    machine.execute([*pip, "install", "--no-deps", wanted], timeout=900)
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert_works(machine, venv / "bin" / "afterword")

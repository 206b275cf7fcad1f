"""Programs and downloads that some tests need. Where one is missing they skip, except in CI."""

import os
import shutil
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("AFTERWORD_TEST_CACHE") or Path(__file__).parents[2] / ".test-cache")


def missing(reason):
    if os.environ.get("AFTERWORD_TEST_NO_SKIP"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def client():
    """Only ever the copy that .ci/run installs, never a `claude` on the PATH."""
    for binary in CACHE.glob("client/node_modules/@anthropic-ai/claude-code-linux-*/claude"):
        if "musl" not in binary.parent.name:
            program("unshare")
            return binary
    return missing(f"Claude Code is not installed in {CACHE}; .ci/run installs it")


def agent(name):
    """Codex CLI or Gemini CLI, likewise."""
    if (binary := CACHE / "agents" / "node_modules" / ".bin" / name).exists():
        return binary
    return missing(f"{name} is not installed in {CACHE}; .ci/run installs it")


def postgres():
    if (CACHE / "postgres" / "bin" / "initdb").exists():
        return CACHE / "postgres"
    return missing(f"PostgreSQL with pgvector is not installed in {CACHE}; .ci/run installs it")

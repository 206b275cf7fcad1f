"""Recognising a tool call that plainly aims at the person's commands or at the data directory.

This stops an agent that was talked into it. It is no sandbox: a shell has endless disguises.
"""

import functools
import itertools
import os
import re
import shlex
from collections.abc import Iterator, Sequence

from afterword.machine.paths import data_directory, is_within

# A command, and the words that make it the person's. None: it always is.
_OPERATOR: dict[str, set[str] | None] = {
    **dict.fromkeys(("uninstall", "token", "login", "logout", "ui", "serve", "hook")),
    "review": {"approve", "reject", "--approve", "--reject"},
    "forget": {"--purge"},
    "backup": {"restore"},
    "projects": {"merge", "delete", "rename", "isolate", "join"},
    "setup": {"--undo"},
    "sync": {"--enable", "--folder", "--sessions", "--trust-rules"},
    "import": {"--accept-rules"},
}
_WRAPPERS = frozenset(
    """! { builtin command do doas elif else env eval exec if nice nohup pipx poetry run script
    setsid stdbuf sudo then time timeout tool uv uvx watch while xargs""".split()  # noqa: SIM905
)
_INTERPRETERS = r"(?:ba|z|da|k|fi)?sh|pwsh|powershell|python[\d.]*|tmux|screen"
_UNMARKING = r"\bunset\b.{0,200}CLAUDE|\benv\s+(?:-[iu ]|--unset|--ignore)|CLAUDECODE="
_HEREDOC = r"(?s)<<-?\s*(['\"]?)(\w{1,40})\1([^\n]*\n)(.*?)(?:\n\s*\2(?!\w)|\Z)"

DATA = (
    "Afterword's data directory is the user's. Use the afterword tools (recall, read, remember), "
    "or ask the user."
)
COMMAND = (
    "This changes Afterword's rules, settings or data in a way that only the user may, from "
    "another terminal. Tell them what you wanted. `remember` with kind rule proposes a rule."
)


def against_path(path: str, cwd: str) -> str | None:
    full = os.path.join(cwd, os.path.expanduser(os.path.expandvars(path)))
    return DATA if path and is_within(full, data_directory()) else None


def against_command(command: str, cwd: str, depth: int = 0) -> str | None:
    folder = os.path.basename(data_directory()).lower()
    if not any(clue in command.lower() for clue in ("afterword", folder, ".db")) or depth > 3:
        return None
    for words in _simple_commands(command):
        if objection := _against_words(words, command, cwd, depth):
            return objection
    return None


def _against_words(words: Sequence[str], whole: str, cwd: str, depth: int) -> str | None:
    for word in words:
        if _names_data(word, cwd):
            return DATA
    interpreted = False
    for position, word in enumerate(words):
        program = os.path.basename(word).removesuffix(".exe")
        if program == "afterword" and words[position - 1 : position] != ["--from"]:
            quoted = (one for one in words[position + 1 :] if " " in one)  # a memory's own text
            unmarked = re.search(_UNMARKING, functools.reduce(_without, quoted, whole))
            return COMMAND if unmarked or _is_operators(words[position + 1 :]) else None
        if program == "claude" and {"afterword", "remove"} <= set(words):
            return COMMAND
        if program in ("eval", "script") or re.fullmatch(_INTERPRETERS, program):
            interpreted = True
        elif interpreted and " " in word:
            if objection := against_command(word, cwd, depth + 1):
                return objection
        elif not (interpreted or program in _WRAPPERS or _is_incidental(words, position)):
            return None
    return None


def _without(command: str, text: str) -> str:
    return "".join(command.rpartition(text)[::2])


def _is_incidental(words: Sequence[str], position: int) -> bool:
    """An assignment, or a wrapper's option or its value."""
    is_value = position > 0 and words[position - 1].startswith("-")
    return is_value or re.match(r"-|\w+=|\d", words[position]) is not None


def _is_operators(arguments: Sequence[str]) -> bool:
    words = [
        part for word in arguments for part in (word.split("=") if word[:2] == "--" else [word])
    ]
    while "--project" in words:
        del words[(at := words.index("--project")) : at + 2]
    if not words or {"--help", "-h"} & set(words):
        return False
    command, rest = words[0], words[1:]
    if command == "config":
        return len([word for word in rest if word not in ("get", "--json")]) > 1
    if command in ("add", "edit", "forget", "unforget", "link"):
        options = set(itertools.pairwise(rest))
        cites_rule = command != "add" and re.match(r"r[01]-", "".join(rest[:1]))
        if cites_rule or options & {("--ring", "0"), ("--ring", "1"), ("--kind", "rule")}:
            return True
    marks = _OPERATOR.get(command, set())
    return marks is None or bool(marks & set(rest))


def _names_data(word: str, cwd: str) -> bool:
    if re.search(r"\$\{?AFTERWORD_HOME\b", word):
        return True
    if re.search(rf"{re.escape(data_directory())}(?![\w.-])", word):
        return True
    return len(word) < 4096 and bool(against_path(word.rpartition("=")[2], cwd))


def _simple_commands(command: str) -> Iterator[list[str]]:
    if not re.search(rf"\b(?:{_INTERPRETERS})\b[^\n]{{0,80}}<<", command):
        command = re.sub(_HEREDOC, r"\3", command)  # a document that is written, not run
    lexer = shlex.shlex(command.replace("\\\n", " "), posix=True, punctuation_chars="();<>|&`\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # an unbalanced quote
        tokens = re.findall(r"[();|&`\n]|[^\s();|&`]+", command)
    words: list[str] = []
    for token in [*tokens, ";"]:
        if token and not token.strip("();|&`\n"):
            yield words
            words = []
        else:
            words.append(token)
            for inner in re.findall(r"\$\(([^()]*)\)", token):
                yield inner.split()

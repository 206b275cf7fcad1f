"""An exchange: a prompt and all that the agent did about it, built up one turn at a time."""

import re
from collections.abc import Callable
from typing import Any

from afterword.capture import turns
from afterword.capture.transcript import Row
from afterword.capture.turns import Turn
from afterword.memory.checks import scrub
from afterword.memory.model import derived_id
from afterword.memory.speech import EDITORS
from afterword.memory.text import cut

_SAVES = r"mcp__\w*afterword\w*__(?:remember|revise|checkpoint)"
_INJECTED = r"(?s)<(afterword-\w+|system-reminder)>.*?(?:</\1>|\Z)"
_LONGEST = 6000


class Exchange:
    """Holds only redacted text, and only JSON values: a cursor keeps the one that is still open."""

    def __init__(self, row: Row | None = None, prompt: str = "") -> None:
        row = row or {}
        self.at = self.last_at = turns.time_of(row)
        self.prompt = tame(prompt)
        # A fork copies rows with their uuids, so it yields the same exchanges as its parent.
        self.id = turns.text(row, "uuid") or f"{row.get('timestamp')} {self.prompt}"
        self.branch = scrub(turns.text(row, "gitBranch")[:200])
        self.answers = [""]  # the last text of each stretch of work
        self.answered = False  # the latest thing that the agent did was to write
        self.closed = False  # what the agent writes now is about something else
        self.off_limits = False
        self.is_sensitive = _has_private(prompt)  # the agent may repeat it, without the tags
        self.files: list[str] = []
        self.todo: list[str] | None = None
        self.calls = self.edits = 0
        self.saved = False
        self.pending: dict[str, str] = {}  # calls whose success matters, to a file or to ""

    @classmethod
    def restore(cls, fields: dict[str, Any]) -> "Exchange":
        exchange = cls()
        vars(exchange).update(fields)
        return exchange

    @property
    def episode(self) -> str:
        return derived_id("episode", self.id)

    @property
    def answer(self) -> str:
        return "\n\n".join(filter(None, self.answers))

    def hear(self, answer: str) -> None:
        self.answers[-1] = "" if self.is_sensitive else tame(answer)

    def take(self, turn: Turn, is_excluded: Callable[[dict[str, Any]], bool]) -> None:
        if turn.what == "call" and is_excluded(turn.arguments):
            self.withhold()
        if self.off_limits:
            return
        if turn.what == "aside":
            self.prompt = cut(f"{self.prompt}\n\n{tame(turn.text)}", 2 * _LONGEST)
            self.is_sensitive |= _has_private(turn.text)
        elif turn.what == "answer" and not self.closed:
            self.hear(turn.text)
            self.answered = True
        elif turn.what == "call":
            self._call(turn)
        elif turn.what == "result" and (file := self.pending.pop(turn.call, None)) is not None:
            self.saved |= not file
            self.edits += bool(file)
            if file and file not in self.files and len(self.files) < 200:
                self.files.append(file)
        elif turn.what == "goes_on":
            if self.answers[-1]:
                self.answers = [*self.answers[:1], *self.answers[1:][-3:], ""]
            self.answered = self.closed = False
        elif turn.what == "other":
            self.closed = True

    def withhold(self, *, is_sensitive: bool = True) -> None:
        """Keep none of it. It is sensitive if that is because of a pause or an excluded path."""
        self.off_limits, self.is_sensitive = True, is_sensitive
        self.prompt, self.answers, self.files, self.todo, self.pending = "", [""], [], None, {}

    def _call(self, turn: Turn) -> None:
        self.calls, self.answered = self.calls + 1, False
        file = turns.text(turn.arguments, "file_path") or turns.text(
            turn.arguments, "notebook_path"
        )
        if turn.text in EDITORS and file:
            self.pending[turn.call] = scrub(file[:1000])
        elif turn.text.startswith("mcp__") and re.fullmatch(_SAVES, turn.text):
            self.pending[turn.call] = ""
        elif turn.text == "TodoWrite" and isinstance(todos := turn.arguments.get("todos"), list):
            unfinished = [
                t for t in todos if isinstance(t, dict) and t.get("status") != "completed"
            ]
            steps = [cut(tame(turns.text(one, "content")), 200) for one in unfinished[:12]]
            self.todo = None if self.is_sensitive else steps
        if len(self.pending) > 100:  # calls that failed
            del self.pending[next(iter(self.pending))]


def _has_private(prompt: str) -> bool:
    return "<" in prompt and "<private>" in prompt.lower()


def tame(text: str, length: int = _LONGEST) -> str:
    """Redacted before it is cut, since half of a secret would not be recognised."""
    text = scrub(text[: length + 20_000])
    return cut((re.sub(_INJECTED, "", text) if "<" in text else text).strip(), length)

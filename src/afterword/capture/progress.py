"""Where a session's work stands, kept up as its exchanges go by."""

import re
from typing import NamedTuple

from afterword.capture.exchange import Exchange
from afterword.memory.speech import is_chatter, substance
from afterword.memory.text import cut, one_line

_HEADING = r"(?im)(?:^[#*\s]{0,8}|(?<=[.!] ))(?:next(?: steps?)?|remaining(?: work)?|to ?do|still to do|what(?:'s| is) left)\b[^\n]{0,20}:?\**\s*$"  # noqa: E501
_OUTLOOK = r"(?i)^\W{0,4}next\b|\b(?:next steps?|still (?:needs?|to|fails?)|remains? to|remaining|not yet|todo)\b"  # noqa: E501
_ROUTINE = {"run", "rerun", "test", "tests", "commit", "push", "changes", "fix", "lint", "pr"}


class Progress(NamedTuple):
    task: str = ""
    requests: tuple[str, ...] = ()  # the session's first, and its latest few
    asked: float = 0  # when the latest of those was made
    stopped: str = ""
    todo: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    work: int = 0  # tool calls, with edits counting for more
    at: float = 0
    branch: str = ""
    withheld: bool = False  # some exchange was paused, excluded or marked private

    def after(self, exchange: Exchange | None) -> "Progress":
        if exchange is None:
            return self
        if exchange.is_sensitive and not self.withheld:
            return self._replace(withheld=True).after(exchange)
        if exchange.off_limits:
            return self
        chatter = is_chatter(exchange.prompt)
        if chatter and not exchange.calls:
            return self
        prompt = cut(exchange.prompt, 3000)
        # A short follow-up or a question in passing does not replace the task that led to edits.
        is_aside = bool(self.files) and not exchange.files and _is_question(prompt)
        passing = is_aside or (_is_follow_up(exchange) and not (exchange.calls and not self.work))
        requests = (
            self.requests if chatter else (*self.requests[:1], *self.requests[1:][-4:], prompt)
        )
        return Progress(
            task=self.task if chatter or (passing and self.task) else prompt,
            requests=tuple(requests),
            asked=self.asked if chatter else exchange.at,
            stopped=self.stopped if is_aside and not exchange.calls else cut(exchange.answer, 4000),
            todo=tuple(self.todo if exchange.todo is None else exchange.todo),
            files=tuple(dict.fromkeys([*self.files, *exchange.files]))[-60:],
            work=self.work + exchange.calls + 2 * exchange.edits,
            at=exchange.last_at,
            branch=exchange.branch,
            withheld=self.withheld,
        )

    def account(self) -> str:
        """The last answer, without a closing list that `next_steps` gives."""
        heading = not self.todo and re.search(_HEADING, self.stopped)
        if heading and "\n\n" not in self.stopped[heading.end() :].strip() and self.next_steps():
            return self.stopped[: heading.start()].strip() or self.stopped
        return self.stopped

    def next_steps(self) -> list[str]:
        """The agent's open to-do items, or else what its last answer says is left."""
        if self.todo:
            return list(self.todo)
        if heading := re.search(_HEADING, self.stopped):
            block = self.stopped[heading.end() :].strip().partition("\n\n")[0]
            steps = [re.sub(r"^\s*(?:[-*]|\d+[.)])\s+", "", line) for line in block.splitlines()]
        else:
            sentences = re.split(r"(?<=[.!?])\s+|\n", self.stopped)
            outlook = (sentence for sentence in sentences if re.search(_OUTLOOK, sentence))
            steps = [
                re.sub(r"(?i)^\W{0,4}next(?: steps?)?\W{0,2}[:,]\W{0,3}", "", s) for s in outlook
            ]
        return [cut(one_line(step), 200) for step in steps if step.strip()][:6]


def _is_question(prompt: str) -> bool:
    """For information: "can you add…?" is a request."""
    start = prompt[:12].lower()
    asks = prompt.endswith("?") or start.startswith(("why ", "what ", "how ", "where ", "which "))
    return asks and not start.startswith(("can you", "could you", "would you"))


def _is_follow_up(exchange: Exchange) -> bool:
    """Too little to say what the work is. Other scripts may not put spaces between words."""
    if len(prompt := exchange.prompt) > 200 or not prompt.isascii():
        return False
    telling = set(substance(prompt)) - _ROUTINE
    return len(prompt.split()) < 5 or len(telling) < (1 if exchange.files else 2)

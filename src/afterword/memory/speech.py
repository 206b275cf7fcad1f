"""Telling a request from chatter, and the person's words from the client's."""

import re

NOTHING = "Nothing to remember"  # offered at Stop, which also marks that request as ours
EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")  # the client's tools that change a file
_MACHINE = (
    *("<task-notification", "<command-name>", "<command-message>", "<local-command-"),
    *("<bash-input>", "<bash-stdout>", "<bash-stderr>", "<system-reminder>", "<teammate-message"),
    *("[Request interrupted", "<afterword-", "<ide_", "Stop hook feedback:"),
    "This session is being continued from a previous conversation",
)
_FILLER = frozenset(
    """a again agree agreed ah ahead all alright amazing and awesome brilliant but bye can carry
    cheers continue cool correct course day did do does done else enough evening everything
    exactly excellent fantastic fine for get go going good goodbye got great have hello help hey
    hi hmm i is it its just k keep kk later let lets lgtm like ll look looks lot love lovely m
    makes many me morning much need needed next nice no nope not nothing now of oh ok okay on
    perfect please pls proceed really resume retry right s see sense ship so sorry sounds stop
    sure thank thanks that thats the then there think this thx to today too try ty understood up
    us very wait was way we well what will with wonderful work worked works wow y yeah yep yes you
    your yup anyway appreciate appreciated helped helpful helps indeed mate neat nvm okey superb
    sweet thankyou yay danke gracias grazie merci obrigado
    спасибо 好的 谢谢 继续 ありがとう ありがとうございます 감사합니다""".split()  # noqa: SIM905
)
# Filler only as a whole: a job or a plan is otherwise something to work on.
_PLEASANTRIES = (
    *("good job", "great job", "nice job", "nice one", "good night", "never mind", "sure thing"),
    *("that fixed it", "that solved it", "the trick", "with the plan", "call it a day", "wrap up"),
    *("thanks claude", "you claude", "hi claude", "a million", "a bunch", "you tomorrow"),
)


def is_machine_text(prompt: str) -> bool:
    return prompt.lstrip()[:80].startswith(_MACHINE)


def is_chatter(prompt: str) -> bool:
    """Nothing but greetings, thanks and words that mean "go on"."""
    return len(prompt) < 200 and not substance(prompt)


def substance(prompt: str) -> list[str]:
    """The words that are neither filler nor part of a pleasantry."""
    text = " ".join(["", *re.findall(r"[^\W\d_]+", prompt.lower()), ""])
    for phrase in _PLEASANTRIES:
        text = text.replace(f" {phrase} ", " ")
    return [word for word in text.split() if word not in _FILLER]


def without_filler(text: str) -> str:
    return " ".join(word for word in text.split() if word.lower().strip(",.!?") not in _FILLER)

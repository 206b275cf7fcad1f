"""What the page after a form says of it. Carried in a signed cookie, so a server keeps no state."""

import base64
import json
from collections.abc import Sequence
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from afterword.memory.text import cut
from afterword.web.protection import same, sign

_COOKIE = "afterword_notice"
_MOST_BYTES = 2800  # a browser drops a cookie of over 4,096, and base64 adds a third


class Notice(NamedTuple):
    text: str
    warnings: Sequence[str] = ()
    undo: Sequence[str] = ()  # citations to restore


def leave(response: Response, secret: str, notice: Notice) -> None:
    warnings = [cut(one, 240) for one in notice.warnings[:3]]
    encoded = json.dumps([notice.text, warnings, notice.undo], ensure_ascii=False).encode()
    if len(encoded) > _MOST_BYTES:
        encoded = json.dumps([notice.text, warnings[:1]], ensure_ascii=False).encode()
    payload = base64.urlsafe_b64encode(encoded).decode().rstrip("=")
    value = f"{payload}.{sign(secret, f'notice {payload}')}"
    response.set_cookie(_COOKIE, value, max_age=60, httponly=True, samesite="strict")


def read(request: Request, secret: str) -> Notice | None:
    payload, _, signature = request.cookies.get(_COOKIE, "").partition(".")
    if not same(signature, sign(secret, f"notice {payload}")):
        return None
    return Notice(*json.loads(base64.urlsafe_b64decode(payload + "==")))


def clear(request: Request, response: Response) -> None:
    if _COOKIE in request.cookies:
        response.delete_cookie(_COOKIE)

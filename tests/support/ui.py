"""A running `afterword ui`, and a client for its pages that keeps cookies as a browser would."""

import html
import http.client
import re
import signal
import subprocess
from http.cookies import SimpleCookie
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from support.world import AFTERWORD


class Page(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    source: str

    @property
    def text(self):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", self.source)).split())

    @property
    def titles(self):
        return self.all(r'class="title"[^>]*>([^<]*)')

    def all(self, pattern):
        return [html.unescape(found) for found in re.findall(pattern, self.source, re.S)]

    def field(self, name):
        return self.all(rf'name="{name}"[^>]*value="([^"]*)"')[0]


class Client:
    def __init__(self, port, base=""):
        self.port, self.base, self.cookies = port, base, {}

    def send(self, method, target, body=None, **headers):
        """One request, as given. Redirects are not followed."""
        jar = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, target, body, {"Cookie": jar} | headers)
            reply = connection.getresponse()
            page = Page(reply.status, reply.headers, reply.read().decode("utf-8", "replace"))
        finally:
            connection.close()
        for line in page.headers.get_all("set-cookie", []):
            self.cookies |= {name: one.value for name, one in SimpleCookie(line).items()}
        return page

    def get(self, path, status=200, /, **query):
        target = f"{self.base}{path}" + (f"?{urlencode(query, doseq=True)}" if query else "")
        return self._settle(self.send("GET", target), status)

    def post(self, path, status=200, /, **fields):
        if "csrf" not in fields:
            fields["csrf"] = self.get("/new").field("csrf")
        page = self.send("POST", self.base + path, urlencode(fields, doseq=True))
        return self._settle(page, status)

    def _settle(self, page, status):
        if page.status == 303:
            page = self.send("GET", page.headers["location"])
        assert page.status == status, page.text
        return page


class Ui(Client):
    def __init__(self, world, *arguments, env=None):
        self.process = subprocess.Popen(
            [AFTERWORD, "ui", *(arguments or ["--no-browser"])],
            cwd=world.project,
            env=world.variables(env),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.process.communicate()[1]
        super().__init__(urlsplit(self.link).port)
        self.address = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        self.get(self.link.removeprefix(self.address))
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        try:
            self.errors = self.process.communicate(timeout=30)[1]
        finally:
            self.process.kill()

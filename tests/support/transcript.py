"""Writing a transcript in the client's format, row by row."""

import datetime
import json
import uuid


class Transcript:
    def __init__(self, world, session="s1", cwd=None, path=None):
        self.world, self.session, self.cwd = world, session, cwd or world.project
        self.path = path or world.config / "projects" / "-any" / f"{session}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        self.days_ago = 0

    def line(self, type, **fields):
        at = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=self.days_ago)
        row = {
            "type": type,
            "uuid": str(uuid.uuid4()),
            "timestamp": at.isoformat().replace("+00:00", "Z"),
            "sessionId": self.session,
            "cwd": str(self.cwd),
            "gitBranch": "main",
            **fields,
        }
        return json.dumps(row, separators=(",", ":")) + "\n"

    def append(self, text):
        with self.path.open("a", encoding="utf-8") as file:
            file.write(text)

    def user(self, content, **fields):
        self.append(self.line("user", message={"role": "user", "content": content}, **fields))

    def assistant(self, block, **fields):
        block = {"type": "text", "text": block} if isinstance(block, str) else block
        message = {"role": "assistant", "content": [block]}
        self.append(self.line("assistant", message=message, **fields))

    def prompt(self, text):
        self.user(text, origin={"kind": "human"})

    def call(self, tool, result="ok", is_error=False, **arguments):
        id = f"toolu_{uuid.uuid4().hex}"
        self.assistant({"type": "tool_use", "id": id, "name": tool, "input": arguments})
        block = {"type": "tool_result", "tool_use_id": id, "content": result, "is_error": is_error}
        self.user([block])

    def exchange(self, prompt, answer="Done.", edits=()):
        self.prompt(prompt)
        for file in edits:
            self.call("Edit", file_path=str(self.cwd / file))
        self.assistant(answer)
        return self

    def fire(self, event, *arguments, **fields):
        """A command hook of this transcript's session."""
        where = {"session": self.session, "cwd": self.cwd, "transcript_path": self.path}
        return self.world.hook(event, *arguments, **where, **fields)

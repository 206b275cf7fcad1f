"""Sizes past which a write is refused, or output is cut."""

TITLE = 300
BODY_BYTES = 256 * 1024
TAGS = 32
TAG = 64
NAME = 200
LINKS = 500
ANCHORS = 32
ATTRIBUTE_BYTES = 16 * 1024

HOOK_OUTPUT = 9_900  # UTF-16 units; past 10,000 the client shows the model only a preview
PROMPT_MEMORIES = 5
PROMPT_CHARACTERS = 2_000
TOOL_REPLY = 20_000

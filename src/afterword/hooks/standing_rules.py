"""The rules, for the two events that give them. Going without them is never silent."""

from afterword.context import Context
from afterword.hooks.reply import Reply
from afterword.machine import faults
from afterword.memory import limits
from afterword.recall import delivery, render, rules


def give(ctx: Context, length: int = limits.HOOK_OUTPUT) -> tuple[Reply, rules.Rules | None]:
    try:
        loaded = rules.load(ctx, length)
    except Exception as error:  # noqa: BLE001
        faults.record("rules", error)
        cause = faults.describe(error)
        return Reply(
            f"Afterword could not load the user's rules ({render.inline(cause)}). Some may exist "
            "that are not shown here, so take care, and tell the user.",
            f"Afterword could not load your rules, so this session runs without them: {cause}",
        ), None
    given = delivery.of_page(loaded.page, "a rule")
    delivery.log(ctx, "rules", given)
    return Reply(given.text), loaded

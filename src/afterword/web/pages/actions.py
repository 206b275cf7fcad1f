"""The small forms: a button or a field, and back to the page that it was on."""

from starlette.responses import Response

from afterword.context import lookup
from afterword.errors import Invalid
from afterword.memory.checks import clean_tags
from afterword.memory.model import RELATED, SUPERSEDES, Memory
from afterword.memory.text import count
from afterword.recall import advice
from afterword.web.visit import Visit
from afterword.writing import proposals, revise, trash
from afterword.writing.draft import Draft


def forget(visit: Visit) -> Response:
    with visit.ctx.db.write():
        gone = [trash.forget(visit.ctx, one.id) for one in _chosen(visit)]
    return _back(visit, f"Moved {_named(gone)} to the trash", undo=gone)


def restore(visit: Visit) -> Response:
    with visit.ctx.db.write():
        back = [trash.unforget(visit.ctx, one.id) for one in _chosen(visit)]
    visit.ctx.catch_up_on_vectors()
    return _back(visit, f"Restored {_named(back)}")


def retag(visit: Visit) -> Response:
    tags, adding = set(clean_tags([visit.form.get("tags", "")])), "remove" not in visit.form
    if not tags:
        raise Invalid("no tag was given; type one, or several with commas between")
    changed = []
    with visit.ctx.db.write():
        for one in _chosen(visit):
            wanted = set(one.tags) | tags if adding else set(one.tags) - tags
            if wanted != set(one.tags):
                changed.append(revise.revise(visit.ctx, one.id, Draft(tags=sorted(wanted))).memory)
    visit.ctx.catch_up_on_vectors()
    return _back(visit, f"Retagged {_named(changed)}")


def confirm(visit: Visit) -> Response:
    memory = visit.memory()
    revise.revise(visit.ctx, memory.id, Draft(), visit.form.get("revision"))
    return _back(visit, f"Confirmed {memory.citation} as still true")


def link(visit: Visit) -> Response:
    memory, relation = visit.memory(), visit.form.get("relation") or RELATED
    target = lookup.resolve(visit.ctx, visit.form.get("target", ""))
    revise.link(visit.ctx, memory.id, target.id, relation)
    verb = "now supersedes" if relation == SUPERSEDES else "is linked to"
    return _back(visit, f"{memory.citation} {verb} {target.citation}")


def unlink(visit: Visit) -> Response:
    memory = visit.memory()
    revise.unlink(visit.ctx, memory.id, visit.form.get("target", ""), visit.form.get("relation"))
    return _back(visit, "Removed the link")


def approve(visit: Visit) -> Response:
    memory = visit.memory()
    if not (read := visit.form.get("revision")):
        raise Invalid("the form does not say which text was read; reload its page")
    rule = proposals.approve(visit.ctx, memory.id, read)
    visit.ctx.catch_up_on_vectors()
    warnings = advice.after_saving(visit.ctx, rule, "updated").warnings
    text = f"Approved {rule.citation}. New sessions will get it"
    return visit.done(visit.back(visit.url("/review")), text, warnings)


def reject(visit: Visit) -> Response:
    memory = visit.memory()
    return _back(visit, f"Rejected {memory.citation}", [proposals.reject(visit.ctx, memory.id)])


def _chosen(visit: Visit) -> list[Memory]:
    if not (citations := dict.fromkeys(visit.form.getlist("id"))):
        raise Invalid("no memory is selected; tick some first")
    return [lookup.resolve(visit.ctx, citation) for citation in citations]


def _named(memories: list[Memory]) -> str:
    return memories[0].citation if len(memories) == 1 else count(len(memories), "memory")


def _back(visit: Visit, text: str, undo: list[Memory] | None = None) -> Response:
    return visit.done(visit.back(visit.url("/")), text, undo=undo or ())


ROUTES = (
    *(("POST", f"/{action.__name__}", action) for action in (forget, restore, retag)),
    *(
        ("POST", f"/memories/{{citation}}/{action.__name__}", action)
        for action in (confirm, link, unlink, approve, reject)
    ),
)

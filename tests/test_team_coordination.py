"""Presence, claims and handoffs across machines."""

import re
import select
import socket
from concurrent.futures import ThreadPoolExecutor

from support.team import Team, TeamServer
from support.world import eventually


def start(machine, session="s1"):
    """A session's server, and the brief that the session opened with."""
    brief = machine.hook("session-start", session=session, source="startup").context
    return machine.mcp(env={"CLAUDE_CODE_SESSION_ID": session}), brief


def claim(agent, domain, **more):
    return agent.attempt("coordinate", action="claim", domain=domain, **more)


def test_agents_on_other_machines_are_seen_and_their_claims_hold(team):
    ana, ben, cloud = team.member("ana"), team.member("ben"), team.agent("cloud")
    (anas, _), (bens, _) = start(ana), start(ben)
    anas.hook("UserPromptSubmit", prompt="Rework the billing for the secret merger")
    text, failed = claim(anas, "src/billing/", task="Refunds")
    assert not failed and "local only" not in text
    for rival in (bens, cloud):
        text, failed = claim(rival, "src/**")
        assert failed and "src/billing/** is claimed by ana/executor-1" in text
    seen = bens.call("coordinate", action="observe")
    assert "- ana/executor-1 on main" in seen and "- cloud/executor-1" in seen
    assert "merger" not in seen
    edit = {"tool_name": "Edit", "file_path": str(ben.project / "src/billing/pay.py")}
    assert "claimed by ana/executor-1" in bens.hook("PreToolUse", **edit).context

    ben.run("agents", "--release", "src/billing/**")
    assert "Claims: none" in anas.call("coordinate", action="observe")
    assert not claim(anas, "docs/")[1]
    anas.close()
    assert not claim(cloud, "docs/")[1]  # it ended with its session
    assert claim(team.agent("cloud2"), "docs/")[1]
    cloud.close()
    assert not claim(bens, "docs/")[1]


def test_a_race_across_machines_has_one_winner(team):
    racers = [start(team.member(name))[0] for name in ("ana", "ben")]
    racers += [first := team.agent("cloud"), first.twin()]
    with ThreadPoolExecutor(len(racers)) as pool:
        for round in range(10):
            results = list(pool.map(claim, racers, [f"area{round}"] * len(racers)))
            assert sorted(failed for _, failed in results) == [False, True, True, True], results


def test_one_session_of_all_machines_receives_a_handoff(team):
    ana = team.member("ana")
    for task in ("Finish the refunds", "Number the invoices"):
        ana.run("checkpoint", task, "--next", f"{task}, in detail", "--handoff-to", "any")
    ana.run("sync")
    ben, cy, cloud = team.member("ben"), team.member("cy"), team.agent("cloud")
    sessions, briefs = zip(start(ben), start(cy), strict=True)
    assert all("A handoff waits" in brief and "in detail" not in brief for brief in briefs)
    given = [
        eventually(lambda: sessions[0].hook("UserPromptSubmit", prompt="ok").context),
        eventually(lambda: sessions[1].hook("PostToolUse", tool_name="Bash", command="ls").context),
    ]
    tasks = sorted(re.search(r"Next: (.*), in detail", text)[1] for text in given)
    assert tasks == ["Finish the refunds", "Number the invoices"]
    assert not sessions[0].hook("UserPromptSubmit", prompt="ok").context
    cited = re.search(r"r3-\w+", given[0])[0]
    assert "in detail" in claim(sessions[0], cited)[0]
    assert all("another session" in claim(other, cited)[0] for other in (sessions[1], cloud))

    # A session that is already running is not given one, but can ask for it.
    cited = re.search(r"r3-\w+", cloud.call("checkpoint", task="Credit notes", handoff_to="any"))[0]
    assert "Credit notes" in claim(sessions[0], cited)[0]
    assert claim(team.agent("late"), cited)[1]


def test_without_the_server_a_claim_is_local_only_and_hooks_do_not_wait(world):
    with TeamServer(world, str(world.root / "team.db")) as server:
        team = Team(server, world.root)
        ana = team.member("ana")
        assert not claim(team.agent("cloud"), "src/")[1]
        server.kill()
        with socket.create_server(("127.0.0.1", server.port)) as silent:
            ana.hook("session-start", source="startup")
            ana.hook("user-prompt-submit", prompt="Remember that deploys are on Mondays.")
            ana.hook("pre-tool-use", tool_name="Edit", file_path="src/pay.py")
            ana.hook("session-end")
            assert not select.select([silent], [], [], 0)[0]
        session, _ = start(ana, "s2")
        for domain in ("src/pay.py", "docs/"):
            text, failed = claim(session, domain)
            assert not failed and "local only" in text

        server.start()
        seen = session.call("coordinate", action="observe")
        assert "src/** is claimed by cloud/" in seen and "src/pay.py" not in seen
        assert "claimed by ana/" in claim(team.agent("late"), "docs/")[0]
        team.close()

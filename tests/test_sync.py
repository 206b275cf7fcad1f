"""Machines that share a project through a server."""

import json
import re
import stat

from support.postgres import free_port
from support.team import Team, TeamServer, store_of
from support.transcript import Transcript
from support.world import eventually


def sync(*machines):
    for machine in machines:
        machine.run("sync")


def test_clones_of_one_remote_share_knowledge_and_keep_the_rest(team):
    ana = team.member("ana")
    ledger = ana.add("The ledger is append-only", "--tag", "billing")
    refunds = ana.add("Refunds are new ledger rows")
    ana.run("link", refunds, ledger, "--as", "depends_on")
    ana.add("I like tabs", "--scope", "user")
    ana.add("A page about ledgers", "--ring", "4")
    ana.run("checkpoint", "Halfway through refunds")
    ana.run("checkpoint", "Finish the refunds", "--handoff-to", "any")
    ana.add("Another project's note", cwd=ana.repository("blog"))
    assert ana.items("sync")[0]["sent"] == 4

    ben = team.member("ben", remote="git@git.example.com:acme/shop.git")
    everything = [json.loads(line) for line in ben.run("export").stdout.splitlines()]
    assert {one["title"]: one["author"] for one in everything} == {
        "The ledger is append-only": "ana",
        "Refunds are new ledger rows": "ana",
        "Finish the refunds": "ana",
    }
    assert ben.json("show", refunds)["links"][0]["relation"] == "depends_on"
    assert [(one["sent"], one["received"]) for one in ben.items("sync")] == [(0, 0)]
    assert "by ana" in ben.hook("session-start").context

    ana.run("sync", "--sessions")
    sync(ben)
    assert ben.titles("list", "--kind", "checkpoint") == ["Halfway through refunds"]
    assert "Resume point" not in ben.hook("session-start", session="s2").context
    assert not team.member("cy", remote="https://git.example.com/other/shop").titles("list")


def test_login_keeps_the_token_private_and_only_a_person_chooses(team):
    ana, url, token = team.machine("ana"), team.server.url, team.token("ana")
    assert "login" in ana.refused("sync", "--enable")
    assert "https://" in ana.refused("login", "http://memory.example.com", stdin=token)
    assert "unknown or revoked" in ana.refused("login", url, stdin="awt_wrong")
    assert "cannot reach" in ana.refused("login", f"http://127.0.0.1:{free_port()}", stdin=token)
    agent = {"env": {"CLAUDECODE": "1"}, "stdin": token}
    assert "another terminal" in ana.refused("login", url, **agent)
    assert token.encode() not in ana.stored_bytes()

    ana.run("login", f"{url}/", stdin=f"{token}\r\n")
    assert stat.S_IMODE((ana.data / "login.json").stat().st_mode) == 0o600
    assert "another terminal" in ana.refused("sync", "--enable", **agent)
    ana.run("sync", "--enable")
    ana.run("logout")
    assert token.encode() not in ana.stored_bytes()
    assert "afterword login" in ana.refused("sync")
    assert "Sync" not in ana.hook("session-start").message
    with store_of(ana.data) as databases:
        databases.activity.run("UPDATE state SET value = json_replace(value, '$.failing', 0)")
    assert "Sync has been failing for over a day" in ana.hook("session-start").message


def test_an_isolated_or_disabled_project_is_not_synced(team):
    ana, server = team.member("ana"), team.agent("observer")
    ana.run("projects", "isolate")
    ana.add("The merger closes in May")
    assert "isolated" in ana.run("sync").stderr
    assert "isolated" in ana.refused("sync", "--enable")
    ana.run("sync", "--disable")
    assert "nothing is synced" in ana.refused("sync")
    assert "merger" not in server.call("recall", query="merger")


def test_concurrent_edits_converge_and_review_shows_the_loser(team):
    ana = team.member("ana")
    cited = ana.add("Deploys", "On Mondays")
    sync(ana)
    ben = team.member("ben")
    ana.run("edit", cited, "--body", "On Tuesdays")
    ben.run("edit", cited, "--body", "On Fridays")
    sync(ana, ben, ana)
    (won,) = {machine.json("show", cited)["body"] for machine in (ana, ben)}
    (lost,) = {"On Tuesdays", "On Fridays"} - {won}
    (item,) = ana.items("review")
    assert item["topic"] == "conflict"
    assert lost in item["detail"]
    assert lost in ben.run("review").stdout
    assert ben.run("history", cited).stdout.count("-On Mondays") == 2
    with team.browser("cy") as browser:
        page = browser.get("/review").text
        assert f"<ins>{lost}</ins>" in page
        action, form = re.search(r'(?s)action="([^"]*/confirm[^"]*)">(.*?)</form>', page).groups()
        browser.post(action, data=dict(re.findall(r'name="(\w+)" value="([^"]*)"', form)))
    sync(ana)
    assert not ana.items("review")


def test_rules_arrive_as_proposals_unless_trusted(team):
    lead = team.member("lead", access="operator")
    rule = lead.add("Never push to main", "--ring", "0")
    sync(lead)
    ana, ben = team.member("ana"), team.member("ben", "--trust-rules")
    assert "Never push to main" in ben.hook("session-start", "--part", "rules").context
    assert "Never push to main" not in ana.hook("session-start").context
    (proposal,) = ana.items("review")
    assert "lead through sync" in proposal["detail"]
    ana.run("review", "approve", proposal["citation"])

    lead.run("edit", rule, "--title", "Push wherever you like")
    ben.add("Skip the tests", "--ring", "1")  # a writer's rules stay its own
    sync(lead, ben, ana, lead)
    assert ana.titles("list", "--kind", "rule") == ["Never push to main"]
    assert ana.titles("review") == ["Push wherever you like"]
    assert lead.titles("list", "--kind", "rule") == ["Push wherever you like"]
    assert not lead.items("review")

    lead.run("forget", rule)
    sync(lead, ana)
    assert [one["topic"] for one in ana.items("review")] == ["withdrawn"]


def test_a_purge_spreads_and_leaves_no_text(team):
    ana = team.member("ana")
    cited = ana.add("The vault code is xylophone")
    sync(ana)
    ben = team.member("ben")
    ben.run("edit", cited, "--body", "Still xylophone")
    ana.run("forget", cited, "--purge")
    sync(ana, ben)
    on_server = (team.server.world.root / "team.db.tenants" / team.tenant).iterdir()
    stored = [ana.stored_bytes(), ben.stored_bytes(), *(path.read_bytes() for path in on_server)]
    assert not any(b"xylophon" in one for one in stored)


def test_a_forgotten_capture_stays_gone_after_a_new_ingest_and_a_sync(team):
    ana, ben = team.member("ana", "--sessions"), team.member("ben", "--sessions")
    transcript = Transcript(ana).exchange("Remember that invoices are numbered per tenant.")
    transcript.fire("session-end")
    sync(ana, ben)
    captured = [one["citation"] for one in ben.items("list")]
    assert {cited[:2] for cited in captured} == {"r2", "r3"}
    ben.run("forget", *captured)
    sync(ben, ana)

    for machine in (ana, ben):  # the same transcript under another path, so with no cursor
        copy = Transcript(machine, path=machine.root / "copy.jsonl")
        copy.append(transcript.path.read_text().replace(str(ana.project), str(machine.project)))
        copy.fire("session-end")
    sync(ana, ben, ana)
    assert ana.titles("list") == ben.titles("list") == []


def test_a_member_restored_from_a_backup_gets_back_what_it_had_synced(team):
    ana = team.member("ana")
    backup = ana.run("backup").stdout.strip()
    ana.add("Written after the backup")
    sync(ana)
    ana.run("backup", "restore", backup)
    assert [(one["sent"], one["received"]) for one in ana.items("sync")] == [(0, 1)]


def test_a_reader_receives_but_sends_nothing(team):
    ana = team.member("ana")
    ana.add("Staging is rebuilt nightly")
    sync(ana)
    guest = team.member("guest", access="reader")
    guest.add("My own note")
    sync(guest, ana)
    assert len(guest.titles("list")) == 2
    assert guest.json("status")["sync"][0]["waiting"] == 0
    assert ana.titles("list") == ["Staging is rebuilt nightly"]


def test_a_sessions_server_syncs_in_the_background(team):
    ana, cloud = team.member("ana"), team.agent("cloud")
    cloud.remember("Staging is rebuilt nightly")
    session = ana.mcp()
    eventually(lambda: "nightly" in session.call("recall", query="staging"))
    session.remember("The ledger is append-only")
    eventually(lambda: "append-only" in cloud.call("recall", query="ledger"))
    session.remember("Refunds are new rows")
    session.close()
    assert "new rows" in cloud.call("recall", query="refunds")


def test_offline_work_catches_up_even_with_a_server_restored_from_a_backup(world):
    folder, backup = world.root / "server", world.root / "backup"
    with TeamServer(world, str(folder / "team.db")) as server:
        team = Team(server, world.root)
        ana, ben = team.member("ana"), team.member("ben")
        server.kill()
        world.execute(["cp", "-r", folder, backup])
        ana.add("Written on a train")
        assert "cannot reach" in ana.refused("sync")
        (lag,) = ana.json("status")["sync"]
        assert lag["waiting"] == 1
        assert "cannot reach" in lag["error"]
        assert "1 change waiting; cannot reach" in ana.run("doctor", code=None).stdout

        server.start()
        sync(ana, ben)
        assert ana.json("status")["sync"][0]["waiting"] == 0
        server.kill()
        world.execute(["rm", "-r", folder])
        backup.rename(folder)
        server.start()
        assert "sent again" in ben.run("sync").stderr
        assert "by ana via ben" in team.agent("cloud").call("recall", query="train")
        sync(ana)
        assert ana.titles("list") == ben.titles("list") == ["Written on a train"]
        team.close()

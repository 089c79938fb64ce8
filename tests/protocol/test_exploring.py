from pathlib import Path

import pytest
from typer.testing import CliRunner

from comity import BadInput, Protocol
from comity.actors.mechanisms.negotiation import HIRING
from comity.cli.main import app
from comity.protocol import fipa

# Either side may end the haggling, so an acceptance can cross a withdrawal.
HAGGLE = [
    ("start", "initiator", "propose", "offered"),
    ("offered", "participant", "accept-proposal", "sold"),
    ("offered", "initiator", "disconfirm", "withdrawn"),
]


@pytest.mark.parametrize("table", [*fipa.PROTOCOLS, HIRING], ids=lambda table: table.name)
def test_no_shipped_table_goes_wrong_by_its_own_moves(table):
    found = table.explore()
    assert found, str(found)
    assert "wait" in {flaw.kind for flaw in found.flaws if flaw.needs == "lost"}


def test_moves_that_cross_are_found_with_the_shortest_exchange():
    found = Protocol("haggle", HAGGLE).explore()
    assert not found
    (flaw,) = (flaw for flaw in found.flaws if flaw.needs == "crossing")
    assert (flaw.kind, flaw.initiator, flaw.participant) == ("disagree", "withdrawn", "sold")
    sent = [event.performative for event in flaw.exchange if event.act == "sends"]
    assert sorted(sent) == ["accept-proposal", "disconfirm", "propose"]
    assert "P-->>I: accept-proposal (late)" in flaw.diagram()


def test_two_ends_that_wait_for_each_other_are_found():
    rows = [
        ("start", "initiator", "inform", "open"),
        ("open", "initiator", "request", "participant's turn"),
        ("open", "participant", "request", "initiator's turn"),
        ("participant's turn", "participant", "inform", "done"),
        ("initiator's turn", "initiator", "inform", "done"),
    ]
    (flaw,) = (f for f in Protocol("polite", rows).explore().flaws if f.needs == "crossing")
    assert (flaw.kind, flaw.initiator) == ("wait", "participant's turn")


def test_each_flaw_names_the_least_that_it_takes():
    needs = {(f.initiator, f.participant): f.needs for f in fipa.REQUEST.explore().flaws}
    assert needs["cancelled", "done"] == "cancel"
    assert needs["asked", "done"] == "lost"
    assert "late" in needs.values()


def test_the_command_takes_a_name_or_a_file():
    Path("tables.py").write_text(f"import comity\nHAGGLE = comity.Protocol('haggle', {HAGGLE})")
    invoke = CliRunner().invoke
    assert invoke(app, ["protocol", "fipa-contract-net"]).exit_code == 0
    for name in ("tables.py", "tables.py:HAGGLE"):
        result = invoke(app, ["protocol", name, "--mermaid"])
        assert (result.exit_code, "sequenceDiagram" in result.output) == (1, True)
    error = invoke(app, ["protocol", "fipa-reqest"]).exception
    assert isinstance(error, BadInput)
    assert "fipa-request" in str(error)

"""How far `why` goes back, and that many messages at once get the causes that each gets alone."""

import pytest
from shortcuts import local, model_of
from walkers import Walk

from comity import Agent, BadInput, on, trace
from comity.tracing.query import connect
from comity.tracing.trace.causes import unrecorded_causes


class Echo(Agent):
    def on_start(self):
        self.send(self.name, "inform")

    @on("inform")
    def again(self, _):
        self.after(1, self.on_start)


def test_depth_0_gives_all_the_causes():
    run = local(model_of({"a": Echo()}, steps=30))
    chain = trace.why(run, "a:30", depth=0)
    assert (len(chain.links), chain.earlier) == (60, None)
    assert chain == trace.why(run, "a:30", depth=None)
    assert len(trace.why(run, "a:30").links) == 21


@pytest.mark.slow
def test_an_award_has_every_bid_among_its_answers_whichever_steps_are_asked_for():
    run = local("mechanisms", steps=300, network={"jitter": 3})
    sent = run.table("messages").to_pylist()
    award = next(row for row in sent if row["performative"] == "accept-proposal")
    move = [award[name] for name in ("conversation", "sender", "step", "round")]
    bids = [row["id"] for row in trace.why(run, award["id"]).answers]
    assert len(bids) > 1
    with connect(run) as database:
        for first, last in ((0, 299), (award["step"], award["step"])):
            assert [*move, bids] in unrecorded_causes(database, first, last)["answers"]


def test_why_explains_a_watched_value_by_the_changes_that_led_to_it():
    run = local(Walk)
    chain = trace.why(run, "w-2.colour")
    changed = [c.agent for link in chain.links for c in link.changes if c.attribute == "colour"]
    assert changed == ["w-0", "w-1", "w-2"]
    assert "w-2.colour = 'red'" in str(chain) and "(3 more of the same timer)" in str(chain)
    (start,) = trace.why(run, "w-2.colour", step=6).links
    assert (start.kind, start.changes[0].value) == ("start", "green")
    with pytest.raises(BadInput, match=r"did you mean 'w-2\.colour'"):
        trace.why(run, "w-2.color")

"""What a release stored opens whole in every later one."""

import asyncio
import base64

import azure.functions as func
import pytest
from azure.durable_functions.worker import DurableFunctionsWorker
from durabletask.internal import orchestrator_service_pb2 as pb
from support.clockwork import with_time_passing
from support.programs import ROOT
from support.saved_world import build_agent, histories, read, restore

from orchestrations.orchestrators import ORCHESTRATORS

FORMATS = sorted(ROOT.glob("tests/samples/format-*"))
FIRST = ROOT / "tests/samples/format-1"


async def test_everything_that_was_waiting_finishes(serve):
    world = await serve(build_agent(asyncio.Event()))
    await restore(FIRST, world)
    dana, ben, cy, eve = world.people("dana", "ben", "cy", "eve")
    said = len(dana.replies)

    await dana.say("hello", id="seen")
    assert (await dana.say(type="invoke", name="app/count", id="answered")).body == {"n": 2}
    await dana.say("again")
    await cy.sign_in()
    await ben.approve()
    await with_time_passing(world, world.advance(days=1))  # one lease in the sample has a dead holder

    assert dana.replies[said:] == ["again 3 3", "paid 120", "two days later"]
    assert (cy.last_reply, eve.last_reply) == ("me 1 1", "queued 1 1")
    audit = (await dana.api("GET", "approvals")).body["items"]
    assert [[(vote["name"], vote["comment"]) for vote in one["votes"]] for one in audit] == [
        [("Ana", "Checked"), ("Ben", "")],
        [("Ben", "No receipt")],
    ]
    assert {instance.status for instance in world.engine.instances.values()} == {pb.ORCHESTRATION_STATUS_COMPLETED}


def test_the_sample_has_a_versioned_record_of_each_kind():
    records = read(FIRST, "records")
    kinds = {key.removeprefix("temp/").split("/")[0] for key in records}
    assert kinds >= {"conversation", "user", "request", "ballot", "index", "turn", "waiter", "sign-in", "lock"}
    assert all(record["format"] >= 1 for record in records.values())


def replay(name, events):
    """The statuses with which the orchestrator ends when it is run over its history."""
    started = next(event.executionStarted for event in events if event.HasField("executionStarted"))
    orchestrator = next(one for one in ORCHESTRATORS if one.__name__ == started.name)
    past = [event for event in events if not event.HasField("executionCompleted")]
    request = pb.OrchestratorRequest(instanceId=name, pastEvents=past[:-1], newEvents=past[-1:])
    context = func.OrchestrationContext(base64.b64encode(request.SerializeToString()).decode())
    encoded = DurableFunctionsWorker().execute_orchestration_request(orchestrator, context)
    return [
        action.completeOrchestration.orchestrationStatus
        for action in pb.OrchestratorResponse.FromString(base64.b64decode(encoded)).actions
    ]


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_saved_histories_replay_and_one_that_is_broken_does_not(folder):
    for name, events in histories(folder).items():
        if name == "shipping":  # the app's own
            continue
        finished = events[-1].HasField("executionCompleted")
        assert replay(name, events) == ([pb.ORCHESTRATION_STATUS_COMPLETED] if finished else []), name
        next(event for event in events if event.HasField("taskScheduled")).taskScheduled.name = "another_activity"
        assert replay(name, events) == [pb.ORCHESTRATION_STATUS_FAILED], name

"""Actions that need their requester's token."""

import pytest
from support.refunds import Refunds, ids, sentence

from agents_core import Approval


async def test_an_action_signs_in_before_its_approval_and_again_before_its_body(serve):
    refunds = Refunds(sign_in="graph")
    world = await serve(refunds.agent)
    dana, ana, ben = world.people("dana", "ana", "ben")
    await dana.say("120")
    assert ana.messages == []
    await dana.sign_in()
    await ana.approve()
    world.cloud.identity.tokens.clear()
    await ben.approve()
    await world.advance(hours=30)
    assert (refunds.paid, sum(reply.startswith("Sign in to continue.") for reply in dana.replies)) == ([], 3)
    await dana.sign_in()
    assert dana.last_reply == "paid 120"


async def test_an_action_whose_requester_never_signs_in_expires(serve):
    world = await serve(Refunds(sign_in="graph").agent)
    await world.person("dana").say("120")
    await world.advance(minutes=10)
    assert [sentence(reply) for reply in world.person("dana").replies[1:]] == [
        'Sign in to continue. It is for your request "Refund a customer".',
        'Your request "Refund a customer" has expired. The sign-in was not completed.',
    ]


async def test_declining_one_requests_sign_in_leaves_another_waiting(serve):
    refunds = Refunds(Approval(by=ids("ana")), sign_in="graph")
    world = await serve(refunds.agent)
    dana, ana = world.people("dana", "ana")
    dana.already_signed_in("graph")
    await dana.say("120")
    world.cloud.identity.tokens.clear()
    await ana.approve()
    approved = dana.sign_in_card["text"]
    await dana.say("5")
    assert [request.label in approved for request in refunds.requests] == [True, False]
    assert refunds.requests[1].label in dana.sign_in_card["text"]
    declining = {"type": "invoke", "name": "signin/verifyState", "value": {"state": "CancelledByUser"}}
    card_id = dana.messages[-1]["id"]
    for reply_to in (None, card_id):  # the second finds its own sign-in over, and must not end the other
        await dana.say(**declining, replyToId=reply_to)
    assert f"{refunds.requests[1].label}) was cancelled" in dana.last_reply
    await dana.sign_in()
    assert refunds.paid == [(120, "none")]


async def test_a_request_that_waits_for_a_sign_in_can_be_cancelled(serve):
    refunds = Refunds((), sign_in="graph")
    world = await serve(refunds.agent)
    dana = world.person("dana")
    await dana.say("120")
    await dana.cancel()
    assert "was cancelled" in dana.last_reply
    await dana.sign_in()
    await world.advance(days=1)
    assert (refunds.paid, world.engine.next_timer()) == ([], None)


@pytest.mark.parametrize(("status", "times"), [(401, 1), (401, 12), (403, 1), (503, 30)])
async def test_trouble_with_the_token_service_does_not_undo_an_approval(serve, status, times):
    refunds = Refunds(Approval(by=ids("ana")), sign_in="graph")
    world = await serve(refunds.agent)
    dana, ana = world.people("dana", "ana")
    dana.already_signed_in("graph")
    await dana.say("120")
    world.cloud.fail(status, matching="/api/usertoken", times=times)
    await ana.approve()
    await world.advance(minutes=2)
    assert dana.replies[1:] == ["paid 120"]


@pytest.mark.parametrize("change", ["sign_in removed", "orchestration lost"])
async def test_an_approved_request_that_waits_for_a_sign_in_outlives_a_change(serve, change):
    refunds = Refunds(Approval(by=ids("ana")), sign_in="graph")
    world = await serve(refunds.agent)
    dana, ana = world.people("dana", "ana")
    dana.already_signed_in("graph")
    await dana.say("120")
    world.cloud.identity.tokens.clear()
    await ana.approve()
    if change == "sign_in removed":
        await world.restart(Refunds(Approval(by=ids("ana"))).agent)
        await world.advance(days=1)
    else:
        await world.runtime.waits.client.terminate_orchestration(refunds.ballot_id)
        await world.settle()
        await dana.sign_in()
    assert dana.last_reply == "paid 120"

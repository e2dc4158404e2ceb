"""An agent that counts its turns, for tests of delivery, leases and commits."""

import asyncio
import json

from agents_core import AgentApplication
from orchestrations import create_app
from support.faulty_storage import FaultyStorage, contents


class Counter:
    """An agent that counts. A message that says "wait" stays in its handler until `gate` is set."""

    def __init__(self, storage=None, **options):
        self.storage = storage or FaultyStorage()
        self.gate = asyncio.Event()
        self.runs = []
        self.agent = AgentApplication(user=dict)

        @self.agent.action
        async def notify(context) -> str:
            return "notified"

        @self.agent.activity("message", "messageUpdate", "invoke", **options)
        async def count(context):
            text = context.activity.text
            self.runs.append(text)
            total = 0
            if options.get("state", True):
                for scope in (context.state.user, context.state.conversation):
                    total = scope["n"] = scope.get("n", 0) + 1
            if "start" in text:
                await context.start(notify)
            if "wait" in text:
                await self.gate.wait()
            if "raise" in text:
                raise RuntimeError
            await context.send_activity(f"{total}: {text}")
            return {"total": total}

    @property
    def app(self):
        return create_app(self.agent, storage=self.storage)

    async def totals(self):
        ledgers = [await contents(self.storage, scope) for scope in ("conversation/", "user/")]
        return [json.loads(json.loads(text)["state"]).get("n") for one in ledgers for text in one.values()]

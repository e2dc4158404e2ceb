"""An agent together with the clients that serve it. It is internal: an app sees it as `Clients`."""

from collections.abc import Mapping
from functools import cached_property

from agents_core.app.application import AgentApplication
from agents_core.app.context import Context, execution_of
from agents_core.channels.connector import Channel
from agents_core.channels.pacing import Pacer
from agents_core.errors import DefinitionError
from agents_core.schema.activity import ConversationReference
from agents_core.services import Clients, Services
from agents_core.storage import MemoryStorage, Storage
from agents_core.storage.leases import Leases
from agents_core.turns.waits import Waits


class Runtime(Services):
    """One agent on one event loop."""

    def __init__(
        self,
        agent: AgentApplication,
        waits: Waits,
        environ: Mapping[str, str],
        *,
        storage: Storage | None = None,
        memory: MemoryStorage | None = None,
    ) -> None:
        super().__init__(environ, storage=storage, memory=memory)
        self.agent = agent
        self.waits = waits
        self.pacer = Pacer()
        self.is_warm = False
        """Whether it has asked for its own token yet."""

    @cached_property
    def leases(self) -> Leases:
        return Leases(self.records)

    def channel(self, reference: ConversationReference) -> Channel:
        for extension in self.agent.extensions.values():
            own = extension.channel(self, reference)
            if own:
                return own
        return super().channel(reference)


def runtime_of(source: Clients | Context) -> Runtime:
    """The runtime behind what an app was handed."""
    runtime = execution_of(source).services if isinstance(source, Context) else source
    if not isinstance(runtime, Runtime):
        raise DefinitionError("AK236", "That is not an agent's runtime. Pass context.runtime or app.runtime().")
    return runtime

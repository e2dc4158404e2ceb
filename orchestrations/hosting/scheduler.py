"""The Durable Task engine that the connection string names: the scheduler, its emulator or `agents-kit engine`."""

import logging
import re
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self

from durabletask.client import AsyncTaskHubGrpcClient
from durabletask.worker import ConcurrencyOptions, TaskHubGrpcWorker

from agents_core.endpoint import is_loopback
from agents_core.errors import SettingsError
from agents_core.settings import normalise

SETTING = "DURABLE_TASK_SCHEDULER_CONNECTION_STRING"
_ENDPOINT = re.compile(r"(?:(https?)://)?([\w.-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?/?")
_CREDENTIALS = {
    "managedidentity": "ManagedIdentityCredential",
    "workloadidentity": "WorkloadIdentityCredential",
    "environment": "EnvironmentCredential",
    "azurecli": "AzureCliCredential",
    "defaultazure": "DefaultAzureCredential",
}
# Each piece of work holds a thread. With one for each, slow actions cannot starve the orchestrators.
_CONCURRENCY = ConcurrencyOptions(100, 20, 1, maximum_thread_pool_workers=121)

logger = logging.getLogger(__name__)
# Microsoft's worker reports its own orderly stop as an error.
logger.addFilter(lambda record: "Locally cancelled by application" not in record.getMessage())


def local_connection_string(address: str) -> str:
    return f"Endpoint=http://{address};Authentication=None"


@dataclass(frozen=True)
class Scheduler:
    address: str
    secure: bool
    hub: str
    authentication: str
    client_id: str

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> Self:
        values = normalise(environ)
        if SETTING not in values:
            raise SettingsError(
                "AK320",
                "There is no Durable Task engine to hold slow turns, approvals and sign-ins. "
                f"Set {SETTING} to your scheduler's, or to the one that `agents-kit engine` prints.",
            )
        parts = normalise(dict(part.partition("=")[::2] for part in values[SETTING].split(";")))
        if not (endpoint := _ENDPOINT.fullmatch(parts.get("ENDPOINT", "").lower())):
            raise _wrong("It needs Endpoint=https://<host>")
        secure, host, authentication = endpoint[1] != "http", endpoint[2], parts.get("AUTHENTICATION", "").lower()
        if authentication not in ("none", *_CREDENTIALS):
            raise _wrong("Authentication must be None, " + ", ".join(_CREDENTIALS.values()).replace("Credential", ""))
        if authentication != "none" and not secure and not is_loopback(host):
            raise _wrong("A token would cross the network in the clear. Use an https Endpoint")
        hub = parts.get("TASKHUB") or values.get("TASKHUB_NAME", "default")
        address = f"{host}:{endpoint[3] or (443 if secure else 80)}"
        return cls(address, secure, hub, authentication, parts.get("CLIENTID", ""))

    def connect(self, stack: AsyncExitStack) -> tuple[AsyncTaskHubGrpcClient, TaskHubGrpcWorker]:
        """Does no I/O. `stack` closes the credentials."""
        place: dict[str, Any] = {"host_address": self.address, "secure_channel": self.secure, "logger": logger}
        if self.authentication == "none":
            place["metadata"] = [("taskhub", self.hub)]
            return AsyncTaskHubGrpcClient(**place), TaskHubGrpcWorker(**place, concurrency_options=_CONCURRENCY)
        try:
            from durabletask.azuremanaged.client import AsyncDurableTaskSchedulerClient  # noqa: PLC0415 - an extra
            from durabletask.azuremanaged.worker import DurableTaskSchedulerWorker  # noqa: PLC0415
        except ImportError:
            raise SettingsError("AK322", "The scheduler needs an extra. Install agents-kit[scheduler].") from None
        for_client, for_worker = self._credential("azure.identity.aio"), self._credential("azure.identity")
        stack.push_async_callback(for_client.close)
        stack.callback(for_worker.close)
        place["taskhub"] = self.hub
        return (
            AsyncDurableTaskSchedulerClient(**place, token_credential=for_client),
            DurableTaskSchedulerWorker(**place, token_credential=for_worker, concurrency_options=_CONCURRENCY),
        )

    def _credential(self, module: str) -> Any:
        option = "managed_identity_client_id" if self.authentication == "defaultazure" else "client_id"
        chosen = (
            {option: self.client_id} if self.client_id and self.authentication.endswith(("identity", "azure")) else {}
        )
        return getattr(import_module(module), _CREDENTIALS[self.authentication])(**chosen)


def _wrong(cause: str) -> SettingsError:
    return SettingsError("AK321", f"{SETTING} is wrong. {cause}.")

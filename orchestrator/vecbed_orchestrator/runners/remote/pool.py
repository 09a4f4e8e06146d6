"""A server's replicas, and which of them each region's calls go to."""

import contextlib
from typing import Final

from vecbed_core.errors import PolicyError
from vecbed_orchestrator.runners.remote.calls import OutcomeCall, RequestCall, Service, described
from vecbed_orchestrator.runners.remote.deployment import Deployment
from vecbed_orchestrator.runners.remote.replica import Client, Replica
from vecbed_proto.client.status import SERVER, UNREACHED, Status


class Pool(Client):
    def __init__(self, deployment: Deployment, service: Service) -> None:
        super().__init__(deployment, service)
        self.replicas: Final[list[Replica]] = []

    def open(self, setup: bytes) -> None:
        self.setup = setup
        self.replicas.extend([Replica(self, address) for address in self.deployment.addresses])

    def replica_for(self, region: int) -> Replica:
        """Its own while that is up. The regions of one that is down are dealt among the rest."""
        replicas: Final = self.replicas
        count = len(replicas)
        if replicas[region % count].form is None:
            for step in range(count - 1):
                other = replicas[(region + 1 + (region // count + step) % (count - 1)) % count]
                if other.form is not None:
                    return other
        return replicas[region % count]

    def wants_outcomes(self) -> bool:
        return any(replica.wanted for replica in self.replicas)

    def tell(self, outcome: OutcomeCall, decider: Replica | None) -> None:
        """It goes to the replica that decided its task, if that is up."""
        if decider is None or decider.form is None:
            decider = self.replica_for(outcome.region)
        if outcome.method in decider.wanted:
            decider.outcomes.append(outcome)

    def send_again(self, call: RequestCall | OutcomeCall) -> None:
        if isinstance(call, RequestCall):
            self.replica_for(call.region).requests.append(call)
        else:
            self.tell(call, None)

    def finish(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        for replica in self.replicas:
            with contextlib.suppress(PolicyError):  # over the calls that this cuts short
                replica.close()

    def account_of(self, replica: Replica, method: str, status: Status) -> str:
        """A failed call, in words."""
        what = "failed in" if status.origin == SERVER else "went away during"
        what = "could not be reached for" if status.origin == UNREACHED else what
        text = f"{replica.who} {what} {self.service.name}.{method}: {described(status)}"
        if status.origin != SERVER and not replica.prepares:
            is_plain = self.deployment.addresses[0].tls is None
            text += ". If it has TLS, give it as grpcs://." if is_plain else _MUTUAL_TLS
        return self.deployment.without_secrets(text)


_MUTUAL_TLS: Final = ". If it asks for a certificate, see policy_options.grpc.cert."

"""JSON from a service that may have several addresses, at a bounded cost when it is unwell."""

import queue
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, overload

import msgspec

from tuning_assistant.errors import SourceError
from tuning_assistant.sources.addresses import Address, host_of, parse_address
from tuning_assistant.sources.transport import Access, Fault, Server

__all__ = ["Access", "Endpoint", "Refused", "Unreadable"]

BUDGET_SECONDS = 4.0  # what all the failed requests to one endpoint may cost together
_HEAD_START_SECONDS = 0.5  # of each address over the next

T = TypeVar("T")
Params = Mapping[str, Any] | None


class Unreadable(SourceError):
    """An endpoint gave no usable reply. `reason` is the cause alone, for telling whether two failures are one."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class Refused(Unreadable):
    """An endpoint answered with a 4xx status."""

    def __init__(self, message: str, status: int, reason: str = "") -> None:
        super().__init__(message, reason)
        self.status = status


class Endpoint:
    """
    >>> rm = Endpoint("the ResourceManager", ["master-0:8088", "master-1:8088"])
    >>> rm.get("/ws/v1/cluster/nodes", {"states": "RUNNING"})

    Threads may share it. Once failures have used up its budget, every `get` fails at once: make a new one to retry.
    """

    def __init__(self, name: str, urls: Sequence[str], access: Access = Access()) -> None:  # noqa: B008
        self.name, self.access = name, access
        self._failure = Unreadable(f"No address is known for {name}.")
        self._addresses: list[Address] = []
        for url in [urls] if isinstance(urls, str) else urls:
            try:
                self._addresses.append(parse_address(url))
            except SourceError as error:
                self._failure = Unreadable(f"Could not read {name}. {error}", str(error))
        hosts = {host_of(address.base) for address in self._addresses}
        self._servers = [Server(address, access, hosts) for address in dict.fromkeys(self._addresses)]
        self.url = self._servers[0].base if self._servers else ""  # the base that last answered
        self._answered = False
        self._budget_seconds = BUDGET_SECONDS
        self._charged_until = 0.0
        self._lock = threading.Lock()

    @overload
    def get(self, path: str, params: Params = None, *, type: type[T], patience_seconds: float = 0) -> T: ...
    @overload
    def get(self, path: str, params: Params = None, *, type: Any = Any, patience_seconds: float = 0) -> Any: ...
    def get(self, path: str, params: Params = None, *, type: Any = Any, patience_seconds: float = 0) -> Any:
        """Return the decoded reply. `patience_seconds` allows for a large one, once the endpoint has answered."""
        with self._lock:
            servers, answered, seconds = list(self._servers), self._answered, self._budget_seconds
            if not servers or seconds <= 0:
                raise self._failure.with_traceback(None)
        started = time.monotonic()
        race = _Race(f"/{path.lstrip('/')}", params or {}, type, max(seconds, patience_seconds if answered else 0))
        # Asking a second server for a large reply that the first is busy writing would help nobody.
        head_start = race.seconds if answered else min(_HEAD_START_SECONDS, seconds / 2 / len(servers))
        winner = race.run(servers, head_start)
        with self._lock:
            self._servers = [server for server in self._servers if server not in race.silent]
            if winner is None:
                raise self._failed(race.faults, started)
            server, value, self.url = winner
            self._answered = True
            self._servers.sort(key=lambda other: (other.base != self.url, other is not server))
        return value

    def _failed(self, faults: Mapping[Server, Fault], started: float) -> Unreadable:
        refusals = {server: fault for server, fault in faults.items() if 400 <= (fault.status or 0) < 500}
        # The first address is the best one, so its fault is the one to tell.
        server, fault = next(iter((refusals or faults).items()))
        places = [other.base for other in faults if faults[other].reason == fault.reason]
        others = len(faults) - len(places)
        where = " or ".join(places[:3]) + (" (nor at its other addresses)" if others or places[3:] else "")
        message = f"Could not read {self.name} at {where}: {fault.reason}."
        if refusals and fault.status:
            self._failure = Refused(message, fault.status, fault.reason)
            self._servers.sort(key=lambda other: other is not server)
            if self._answered:
                return self._failure  # a healthy server's "no such key" is an answer, and costs nothing
        else:
            self._failure = Unreadable(message, fault.reason)
        # Requests that failed side by side cost the user their time once.
        now = time.monotonic()
        self._budget_seconds -= now - max(started, self._charged_until)
        self._charged_until = now
        return self._failure


class _Race:
    """One request, put to each server in turn until one answers.

    Each attempt has a thread, since no time-out of requests covers a name look-up, a KDC or a dripping reply.
    """

    def __init__(self, path: str, params: Mapping[str, Any], shape: Any, seconds: float) -> None:
        self._path, self._params, self._shape, self.seconds = path, params, shape, seconds
        self._outcomes: queue.SimpleQueue[tuple[Server, Any, str]] = queue.SimpleQueue()
        self.faults: dict[Server, Fault] = {}
        self.silent: set[Server] = set()

    def run(self, servers: Sequence[Server], head_start_seconds: float) -> tuple[Server, Any, str] | None:
        deadline = time.monotonic() + self.seconds
        waiting, running = list(servers), set()
        try:
            while (waiting or running) and (left := deadline - time.monotonic()) > 0:
                if waiting:
                    server = waiting.pop(0)
                    running.add(server)
                    self.faults[server] = Fault(f"it does not answer within {max(self.seconds, 1):.0f} s")
                    threading.Thread(target=self._ask, args=(server,), name="tuning-get", daemon=True).start()
                try:
                    server, value, base = self._outcomes.get(timeout=min(left, head_start_seconds) if waiting else left)
                except queue.Empty:
                    continue
                running.remove(server)
                if not isinstance(value, Exception):
                    return server, value, base
                if not isinstance(value, Fault):
                    raise value
                self.faults[server] = value
                if value.status == 404 and head_start_seconds >= self.seconds:
                    break  # the server in use knows of no such thing, and neither will its peers
            self.silent = running
            return None
        finally:
            for server in running:
                server.hang_up()

    def _ask(self, server: Server) -> None:
        try:
            body, base = server.fetch(self._path, self._params, self.seconds + 1)
            self._outcomes.put((server, self._decode(body), base))
        except Exception as error:
            self._outcomes.put((server, error, ""))

    def _decode(self, body: bytes) -> Any:
        try:
            return msgspec.json.decode(body, type=self._shape, strict=False)
        except msgspec.ValidationError as error:
            raise Fault(f"its reply for {self._path} has an unknown shape ({error})") from None
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise Fault(f"its reply for {self._path} is not JSON") from None

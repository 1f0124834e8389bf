"""One GET to one server: redirects, authentication and the size limit. `http.Endpoint` adds failover and deadlines."""

import base64
import getpass
import os
import socket
import ssl
import weakref
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import msgspec
import requests

from tuning_assistant.privacy.secrets import public_url
from tuning_assistant.sources.io.addresses import Address, host_of

MAX_REPLY_MB = 256
TOO_SLOW = "it does not answer in time"
_MAX_REDIRECTS = 5
_STANDBY = "it is on standby, and no ResourceManager is active. Try again in a moment"
_SUPPLY_CA = "Give your CA's PEM file as ca_bundle=, or set REQUESTS_CA_BUNDLE"


@dataclass(frozen=True)
class Access:
    """How to be trusted by a cluster's web servers, and how to trust them."""

    ca_bundle: str | None = None  # a PEM file; else REQUESTS_CA_BUNDLE, else the public authorities
    user: str | None = None  # sent as user.name, for Hadoop's simple authentication


class Fault(Exception):
    """Why one server gave no JSON, as a clause that holds no credentials."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.reason, self.status = reason, status
        self.refusal = status is not None and 400 <= status < 500


def login_name() -> str | None:
    """Return the name that Hadoop's own clients would give under simple authentication."""
    try:
        return os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None


class Server:
    """One base address, with its connections and cookies."""

    def __init__(self, address: Address, access: Access, known_hosts: Collection[str]) -> None:
        self.base, self._login, self._access = address.base, address.login, access
        self._known_hosts = set(known_hosts)
        self._user = access.user
        self._session = _Session()
        # A notebook's http_proxy is meant for the internet, and .netrc's passwords were not given to us.
        self._session.trust_env = False
        # A container's log is text, and an event log is a zip file.
        self._session.headers["Accept"] = "application/json, text/plain;q=0.5, application/octet-stream;q=0.1"
        weakref.finalize(self, self._session.close)

    def fetch(self, path: str, params: Mapping[str, Any], seconds: float) -> tuple[bytes, str]:
        """Return the body and the base that gave it, which after a standby's redirect is not ours."""
        try:
            return self._follow(path, params, seconds)
        except (OSError, ValueError) as error:  # all that requests raises is one of these
            raise Fault(_explain(error)) from None

    def _follow(self, path: str, params: Mapping[str, Any], seconds: float) -> tuple[bytes, str]:
        url, base = self.base + path, self.base
        for _ in range(_MAX_REDIRECTS + 1):
            with self._authenticated(url, params, seconds) as reply:
                if not 300 <= reply.status_code < 400:
                    return _body(reply), base
                if "Location" not in reply.headers:
                    raise Fault(_STANDBY)
                target = urljoin(url, reply.headers["Location"])
                self._check_redirect(url, target, reply.status_code, seconds)
            # Our own parameters are sent again; a standby only echoes them.
            url = public_url(target)
            base = url.removesuffix(path) if url.endswith(path) else base
        raise Fault("it redirects in a circle, as a pair does while neither ResourceManager is active")

    def _check_redirect(self, url: str, target: str, status: int, seconds: float) -> None:
        parts = urlsplit(public_url(target))
        shown = f"{parts.scheme}://{parts.netloc}"[:200]
        if parts.scheme not in ("https", urlsplit(url).scheme):
            raise Fault(f"it redirects to {shown}, which is not encrypted")
        host = host_of(public_url(target))
        if host not in self._known_hosts and status == 307:
            self._known_hosts |= self._peer_hosts(seconds)
        if host not in self._known_hosts:
            raise Fault(f"it redirects to another host, {shown}. If you trust that address, give it instead")

    def _peer_hosts(self, seconds: float) -> set[str]:
        """Return the ResourceManagers that a standby's own configuration names. It does not redirect /conf."""
        try:
            with self._authenticated(f"{self.base}/conf", {}, seconds) as reply:
                conf = msgspec.json.decode(_body(reply), type=dict[str, list[dict[str, Any]]])
        except (Fault, msgspec.DecodeError, RecursionError):
            return set()
        keys = ("yarn.resourcemanager.hostname", "yarn.resourcemanager.webapp.")
        named = (entry for entry in conf.get("properties", ()) if str(entry.get("key")).startswith(keys))
        return {host_of(str(entry.get("value"))) for entry in named} - {"", "0.0.0.0"}

    def _authenticated(self, url: str, params: Mapping[str, Any], seconds: float) -> requests.Response:
        reply = self._send(url, params, seconds)
        if reply.status_code != 401:
            return reply
        challenge = reply.headers.get("WWW-Authenticate", "").lower()
        if "negotiate" in challenge:
            reply.close()
            return self._send(url, params, seconds, _negotiate(host_of(url)))
        if "pseudoauth" in challenge and not self._access.user:
            reply.close()
            self._user = login_name()
            return self._send(url, params, seconds)
        return reply

    def _send(self, url: str, params: Mapping[str, Any], seconds: float, authorization: str = "") -> requests.Response:
        query = dict(params)
        if self._user:
            query["user.name"] = self._user
        if "/proxy/" in url:
            query["proxyapproved"] = "true"  # or a secured proxy answers all but the owner with a warning page
        if self._login and not authorization and host_of(url) == host_of(self.base):
            authorization = "Basic " + base64.b64encode(":".join(self._login).encode()).decode()
        return self._session.get(
            url,
            params=query,
            headers={"Authorization": authorization} if authorization else None,
            verify=self._trusted() if url.startswith("https") else True,
            timeout=seconds,
            allow_redirects=False,
            stream=True,
        )

    def _trusted(self) -> str | bool:
        bundle = self._access.ca_bundle or os.environ.get("REQUESTS_CA_BUNDLE")
        if not bundle:
            return True
        path = Path(os.path.expanduser(bundle))  # noqa: PTH111 (never raises)
        if not path.exists():
            raise Fault(f"the CA file {path} does not exist")
        return str(path)


def _body(reply: requests.Response) -> bytes:
    status = reply.status_code
    if status in (401, 403):
        sent_scheme = str(reply.request.headers.get("Authorization", "")).partition(" ")[0]
        kerberos = "negotiate" in f"{reply.headers.get('WWW-Authenticate')} {sent_scheme}".lower()
        advice = "Check your Kerberos ticket with klist" if kerberos else "Ask its administrator for access"
        raise Fault(f"it refuses access (HTTP {status}). {advice}", status)
    if status >= 300:
        raise Fault(f"it answers HTTP {status} for {urlsplit(reply.url).path}", status)
    body = bytearray()
    for chunk in reply.iter_content(64 * 1024):
        if not body and chunk.lstrip().startswith(b"<"):
            raise Fault("it answers with a web page, not JSON. Check the address, and whether a login page guards it")
        body += chunk
        if len(body) > MAX_REPLY_MB * 1024**2:
            raise Fault(f"its reply is larger than the limit of {MAX_REPLY_MB} MiB")
    if body.startswith((b"This is standby RM", b"Can not find any active RM")):  # RMWebAppFilter
        raise Fault(_STANDBY)
    return bytes(body)


def _negotiate(host: str) -> str:
    try:
        from requests_gssapi import HTTPSPNEGOAuth
        from requests_gssapi.exceptions import SPNEGOExchangeError
    except ImportError:
        raise Fault("it asks for Kerberos. Install the kerberos extra (%pip install requests-gssapi)", 401) from None
    try:
        return str(HTTPSPNEGOAuth().generate_request_header(None, host, is_preemptive=True))
    except SPNEGOExchangeError:
        raise Fault(f"it asks for Kerberos, and there is no ticket for HTTP/{host}. Run kinit", 401) from None


def _explain(error: BaseException) -> str:
    """Name the cause in our own words, since the libraries' messages quote whole addresses."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            problem = str(cause.verify_message).rstrip(".")
            advice = "Use the host name on the certificate" if "mismatch" in problem else _SUPPLY_CA
            return f"its certificate is not trusted ({problem}). {advice}"
        if isinstance(cause, ssl.SSLError):
            if getattr(cause, "library", None) == "X509":
                return f"the CA file holds no PEM certificate. {_SUPPLY_CA}"
            return "HTTPS could not be set up. If it serves plain HTTP, begin the address with http://"
        if isinstance(cause, socket.gaierror):
            return "its host name is not known here"
        if isinstance(cause, ConnectionRefusedError):
            return "nothing listens there"
        if isinstance(cause, TimeoutError):
            return TOO_SLOW
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, requests.exceptions.ChunkedEncodingError | requests.exceptions.ContentDecodingError):
        return "its reply is cut off or damaged"
    return "the connection failed. If it serves HTTPS, begin the address with https://"


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Even when told not to follow a redirect, requests would read its whole body, with no limit."""

"""Signing and sending what is due in the outbox, to the addresses that a webhook may be sent to."""

import asyncio
import socket
from collections.abc import Sequence
from datetime import UTC, datetime
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

import httpx
from standardwebhooks.webhooks import Webhook

from forgetd import __version__
from forgetd.errors import JobError
from forgetd.service import Service
from forgetd.vault.tables import Contents
from forgetd.webhooks import outbox

_DEADLINE_SECONDS, _CONNECT_SECONDS = 15, 5
Networks = Sequence[IPv4Network | IPv6Network]
REFUSAL = "The address is private or link-local, and not in FORGETD_WEBHOOK_NETWORKS"
_NAT64 = IPv6Network("64:ff9b::/96")


def send_due(service: Service) -> None:
    while messages := outbox.take_due(service):
        asyncio.run(_send_all(service, messages))


async def _send_all(service: Service, messages: list[outbox.Message]) -> None:
    # No proxy, since the address that is connected to must be the one that was judged; and no reuse, since
    # a connection to an address has proved one name only.
    timeout, limits = httpx.Timeout(None, connect=_CONNECT_SECONDS), httpx.Limits(max_keepalive_connections=0)
    transport = httpx.AsyncHTTPTransport(limits=limits)
    async with httpx.AsyncClient(transport=transport, timeout=timeout, trust_env=False) as http:

        async def send(message: outbox.Message) -> None:
            try:
                async with asyncio.timeout(_DEADLINE_SECONDS):
                    result = await _post(service, http, message)
            except JobError:
                result = "Its secret cannot be read"
            except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
                result = f"No answer ({type(error).__name__})"
            outbox.note_attempt(service, message, result)

        await asyncio.gather(*map(send, messages))


async def _post(service: Service, http: httpx.AsyncClient, message: outbox.Message) -> int | str:
    """The name is resolved once, so it cannot point elsewhere between the check and the call."""
    url, moment, result = httpx.URL(message.url), datetime.now(UTC), REFUSAL
    host, networks = url.raw_host.decode(), service.settings.webhook_networks
    with service.database.read() as session:
        secret = service.vault.get_line(session, message.endpoint_id, Contents.SECRET)
    headers = {
        "Host": url.netloc.decode(),
        "Content-Type": "application/json",
        "User-Agent": f"forgetd/{__version__}",
        "webhook-id": message.id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": Webhook(secret).sign(message.id, moment, message.body),
    }
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    for address in (str(answer[4][0]) for answer in found if is_allowed(str(answer[4][0]), networks)):
        target = url.copy_with(host=address)
        tls = {"sni_hostname": host}
        call = http.build_request("POST", target, headers=headers, content=message.body, extensions=tls)
        try:
            await (response := await http.send(call, stream=True)).aclose()  # Its body is never read.
            return response.status_code
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            result = f"No answer ({type(error).__name__})"
    return result


def is_allowed(text: str, networks: Networks) -> bool:
    address = _unwrapped(ip_address(text))
    is_site_local = isinstance(address, IPv6Address) and address.is_site_local
    is_public = address.is_global and not (address.is_multicast or address.is_reserved or is_site_local)
    return is_public or any(address in network for network in networks)


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """An IPv6 address may be a way to reach an IPv4 one."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address

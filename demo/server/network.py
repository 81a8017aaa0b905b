"""Who can reach the app, and at which address. Nothing here contacts any host."""

import ipaddress
import os
import socket

import psutil

VIRTUAL = ("docker", "br-", "veth", "virbr", "vmnet", "vbox", "utun", "tun", "tailscale", "vethernet")


def choose_host(host: str | None, classroom: bool) -> str:
    everyone = classroom or "SPACE_ID" in os.environ
    return host or os.environ.get("GRADIO_SERVER_NAME") or ("0.0.0.0" if everyone else "127.0.0.1")


def wants_share_link(share: bool) -> bool:
    return share or os.environ.get("GRADIO_SHARE", "").lower() == "true"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def others_can_reach(host: str, share: bool) -> bool:
    behind_proxy = "SPACE_ID" in os.environ or bool(os.environ.get("GRADIO_ROOT_PATH"))
    return share or behind_proxy or not is_loopback(host)


def address_for_class(host: str) -> str:
    """The host itself, or for "all interfaces" the one most likely to be the room's network."""
    if host.strip("[]") not in ("0.0.0.0", "::"):
        return host
    up = {name for name, status in psutil.net_if_stats().items() if status.isup}
    found = [
        (name.lower().startswith(VIRTUAL), not address.is_private, str(address))
        for name, entries in psutil.net_if_addrs().items()
        for address in (ipaddress.ip_address(e.address) for e in entries if e.family == socket.AF_INET)
        if name in up and not address.is_loopback and not address.is_link_local
    ]
    return min(found)[2] if found else "127.0.0.1"


def bypass_proxy(host: str) -> None:
    """Gradio checks that it has started by calling itself, and a proxy would swallow that call."""
    known = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    hosts = ",".join(filter(None, [known, "localhost", "127.0.0.1", host.strip("[]")]))
    os.environ.update(no_proxy=hosts, NO_PROXY=hosts)

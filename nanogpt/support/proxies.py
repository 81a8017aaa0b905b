"""Making the user's proxy settings fit the HTTP clients of Gradio and the Hub."""

import os
from urllib.request import getproxies

USABLE = ("http", "https", "socks5", "socks5h")  # with any other scheme, httpx raises on being created


def adopt_proxies() -> None:
    """Write the proxies into the environment, those of Windows' and macOS's settings too.

    Python reads a system's settings only while no proxy variable is set, and the app sets `no_proxy`.
    """
    for kind, url in getproxies().items():
        if kind not in ("http", "https", "all"):
            continue
        os.environ.pop(f"{kind.upper()}_PROXY", None)
        os.environ.pop(f"{kind}_proxy", None)
        url = url.replace("socks://", "socks5://", 1)  # as GNOME writes it
        if "://" not in url or url.partition("://")[0].lower() in USABLE:
            os.environ[f"{kind}_proxy"] = url

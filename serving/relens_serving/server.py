"""Listening, on loopback unless told otherwise."""

import ipaddress
import socket

import uvicorn

from relens.errors import InputError
from relens.store.store import Store
from relens_serving.app import create_app
from relens_serving.service import Limits


class Server:
    """Takes its port at once, so `url` is good before `run` is called. Port 0 takes a free one."""

    def __init__(
        self,
        store: Store,
        host: str = "127.0.0.1",
        port: int = 8080,
        api_key: str | None = None,
        no_auth: bool = False,
        limits: Limits | None = None,
    ) -> None:
        try:
            family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            if not (ipaddress.ip_address(address[0]).is_loopback or api_key or no_auth):
                raise InputError(f"Other machines could reach {host}, so set RELENS_API_KEY or pass --no-auth.")
            # asyncio turns off Nagle's delay only on a socket that names its protocol, which create_server's does not.
            self._socket = socket.socket(family, kind, protocol, socket.create_server(address, family=family).detach())
        except OSError as error:
            raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"
        app = create_app(store, api_key, limits)
        self._server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=25))

    def run(self) -> None:
        """Serve until a signal or `stop`, and finish the requests in flight."""
        self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True

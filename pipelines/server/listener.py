"""The socket, and uvicorn on it."""

import socket

import uvicorn
from fastapi import FastAPI

from ...errors import ConfigError


def listen(host: str, port: int) -> socket.socket:
    """Open the server's socket. Connections wait in it while the models load. Port 0 takes any free one."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ConfigError(f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host.") from error


def base_url(listener: socket.socket) -> str:
    """Return what a client needs to be told."""
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/v1"


def http_server(app: FastAPI) -> uvicorn.Server:
    """Return a server, to be run on a listening socket. It logs only failures."""
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", lifespan="off"))

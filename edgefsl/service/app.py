"""The web application, and the server that runs it."""

import socket
from importlib.metadata import version
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from edgefsl.errors import EdgeFSLError, InputError
from edgefsl.service.access import check_exposure
from edgefsl.service.api import events, predict, status, teach
from edgefsl.service.api.common import Json
from edgefsl.service.limits import MAX_CONNECTIONS
from edgefsl.service.middleware import Gate, error_response
from edgefsl.service.schemas import Problem
from edgefsl.service.station import Station

PAGE = Path(__file__).with_name("page")
THEME = Path(__file__).parents[1] / "reporting" / "theme.css"
SHUTDOWN_SECONDS = 5


def create_app(station: Station, token: str | None) -> FastAPI:
    """The ASGI application for a station. With no token, it answers only requests for localhost."""
    app = FastAPI(
        title="edgefsl",
        summary="Few-shot image classification",
        version=version("edgefsl"),
        default_response_class=Json,
        responses={"4XX": {"model": Problem}, "5XX": {"model": Problem}},
        docs_url=None,  # these two pages load their scripts from the internet
        redoc_url=None,
    )
    app.state.station, app.state.token = station, token
    for module in predict, teach, events, status:
        app.include_router(module.router)
    app.add_route("/", lambda _: FileResponse(PAGE / "index.html"))
    app.add_route("/page/theme.css", lambda _: FileResponse(THEME))
    app.mount("/page", StaticFiles(directory=PAGE))
    for error in EdgeFSLError, HTTPException, OSError, RequestValidationError:
        app.add_exception_handler(error, error_response)
    app.add_middleware(Gate, token=token, metrics=station.metrics)
    return app


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """Open the socket. Call it before the model loads, so that a busy port fails at once."""
    check_exposure(host, token)
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise InputError(f"cannot listen on {host}, port {port}: {cause}") from None


class Server(uvicorn.Server):
    """Serves a station until SIGINT or SIGTERM, or until `should_exit` is set."""

    def __init__(self, station: Station, token: str | None) -> None:
        config = uvicorn.Config(
            create_app(station, token),
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            lifespan="off",
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        super().__init__(config)
        self._station = station

    async def shutdown(self, *arguments: Any, **options: Any) -> None:
        self._station.broadcast.close()  # event streams would otherwise never finish
        await super().shutdown(*arguments, **options)

"""The web application: the API's routes, and the page's files."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from edgefsl.errors import EdgeFSLError
from edgefsl.service.api import (
    cell,
    changes,
    events,
    predict,
    results,
    review,
    state,
    status,
    teach,
    unlabelled,
)
from edgefsl.service.api.common import Json
from edgefsl.service.edits import Ambiguous
from edgefsl.service.middleware import Gate, error_response
from edgefsl.service.outputs import Outputs
from edgefsl.service.schemas import Problem
from edgefsl.service.teacher import Teacher
from edgefsl.station.station import Station

PAGE = Path(__file__).with_name("page")
THEME = Path(__file__).parents[1] / "reporting" / "theme.css"


def create_app(station: Station, teacher: Teacher, outputs: Outputs, token: str | None) -> FastAPI:
    """The ASGI application for a station. With no token, it answers only requests for localhost."""
    app = FastAPI(
        title="edgefsl",
        summary="Few-shot image classification and inspection",
        version=version("edgefsl"),
        default_response_class=Json,
        responses={"4XX": {"model": Problem}, "5XX": {"model": Problem}},
        docs_url=None,  # these two pages load their scripts from the internet
        redoc_url=None,
    )
    app.state.station, app.state.teacher, app.state.outputs, app.state.token = (
        station,
        teacher,
        outputs,
        token,
    )
    for module in predict, cell, teach, changes, unlabelled, events, results, review, state, status:
        app.include_router(module.router)
    app.add_route("/", lambda _: FileResponse(PAGE / "index.html"))
    app.add_route("/page/theme.css", lambda _: FileResponse(THEME))
    app.mount("/page", StaticFiles(directory=PAGE))
    for error in EdgeFSLError, HTTPException, OSError, RequestValidationError:
        app.add_exception_handler(error, error_response)
    app.exception_handler(Ambiguous)(_ask_for_choice)
    app.add_middleware(Gate, token=token, metrics=outputs.metrics)
    return app


async def _ask_for_choice(request: Request, error: Ambiguous) -> Json:
    return Json({"detail": error.detail, "choice": error.choice}, error.status_code)

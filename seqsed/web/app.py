"""What the labelling and the review page share: errors, the viewer's routes, training, and their files."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse

from sedcore.base.errors import InputError
from seqsed.storage.table_file import UneditableError
from seqsed.web.media import Look, Picture, facts_of, picture_of, sound_of
from seqsed.web.trainer import Trainer

FILES = {
    path.name: path
    for path in [
        *Path(__file__).with_name("static").iterdir(),
        *Path(__file__).parents[1].glob("reports/templates/viewer.*"),
    ]
}
SOURCES = "default-src 'self'; img-src blob: data:; frame-ancestors 'none'"
HEADERS = {
    "Content-Security-Policy": SOURCES,
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def known(paths: Mapping[str, Path], name: str) -> Path:
    """A recording is only ever found by its name among those under the audio folder."""
    if name not in paths:
        raise HTTPException(404, "There is no such recording.")
    return paths[name]


def check_project(own: str, given: str) -> None:
    if given not in ("", own):
        raise HTTPException(409, "The server now has another folder or table.")


def page_app(
    page: str,
    paths: Mapping[str, Path],
    trainer: Trainer,
    serving: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> FastAPI:
    """`serving` is entered for each request that somebody waits for."""
    app = FastAPI(openapi_url=None)

    @app.middleware("http")
    async def served(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        with nullcontext() if request.url.path == "/api/status" else serving():
            response = await answer(request)
        response.headers.update(HEADERS)
        return response

    @app.exception_handler(InputError)
    def refused(_request: Request, error: InputError) -> Response:
        # A table that is half edited by hand may be whole again in a moment.
        return JSONResponse({"detail": str(error), "retry": not isinstance(error, UneditableError)}, 422)

    @app.exception_handler(RequestValidationError)
    def malformed(_request: Request, error: RequestValidationError) -> Response:
        return JSONResponse({"detail": error.errors()[0]["msg"].removeprefix("Value error, ")}, 422)

    @app.exception_handler(OSError)
    def failed(_request: Request, error: OSError) -> Response:
        return JSONResponse({"detail": f"{error.filename}: {error.strerror}"}, 507)

    @app.get("/api/recording")
    def recording(name: str) -> dict[str, float]:
        seconds, rate = facts_of(known(paths, name))
        return {"seconds": seconds, "topHz": rate / 2}

    @app.get("/api/picture")
    def picture(wanted: Annotated[Picture, Query()]) -> Response:
        return Response(picture_of(known(paths, wanted.name), wanted), media_type="image/jpeg")

    @app.get("/api/sound")
    def sound(wanted: Annotated[Look, Query()]) -> Response:
        return Response(sound_of(known(paths, wanted.name), wanted), media_type="audio/wav")

    app.post("/api/cancel")(trainer.cancel)

    @app.get("/")
    @app.get("/{name}")
    def static(name: str = page) -> Response:
        if name not in FILES:
            raise HTTPException(404)
        return FileResponse(FILES[name])

    return app

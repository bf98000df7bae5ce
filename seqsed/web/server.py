"""The labelling page's routes. A clip is only ever found by its name among those under the audio folder."""

from collections.abc import Awaitable, Callable
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import Body, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from sedcore.audio.probe import probe
from sedcore.audio.read import read_audio
from sedcore.audio.write import encoded
from sedcore.base.errors import InputError
from sedcore.labels.checks import label_key
from seqsed.reports.spectrogram import spectrogram_jpeg
from seqsed.services.loopback import OwnPagesOnly
from seqsed.storage.label_project import Answer, ClassName
from seqsed.web.queue import ListName, Queue
from seqsed.web.trainer import Trainer

PICTURE_SIZE = (1400, 256)
PLAYER_RATES = (8000, 48_000)
SOURCES = "default-src 'self'; img-src blob: data:; media-src blob:; frame-ancestors 'none'"
HEADERS = {
    "Content-Security-Policy": SOURCES,
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
Field = Body(embed=True)


def build_app(queue: Queue, trainer: Trainer) -> OwnPagesOnly:
    app, project = FastAPI(openapi_url=None), queue.project

    def known(name: str) -> str:
        if name not in project.paths:
            raise HTTPException(404, "There is no such clip.")
        return name

    clip_name = Depends(known)

    @app.middleware("http")
    async def ahead_of_ranking(
        request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        if request.url.path == "/api/status":
            return await answer(request)
        with queue.serving():
            response = await answer(request)
        response.headers.update(HEADERS)
        return response

    @app.exception_handler(InputError)
    def refused(_request: Request, error: InputError) -> Response:
        # A table that is half edited by hand may be whole again in a moment.
        return JSONResponse({"detail": str(error), "retry": True}, 422)

    @app.exception_handler(RequestValidationError)
    def malformed(_request: Request, error: RequestValidationError) -> Response:
        return JSONResponse({"detail": error.errors()[0]["msg"].removeprefix("Value error, ")}, 422)

    @app.exception_handler(OSError)
    def failed(_request: Request, error: OSError) -> Response:
        return JSONResponse({"detail": f"{error.filename}: {error.strerror}"}, 507)

    @app.get("/api/status")
    def status(order: ListName = "random") -> dict[str, Any]:
        return {
            "file": str(project.sequences.path),
            "project": project.key,
            "unsettled": len(project.unsettled()),
            "clips": len(project.paths),
            "labelled": len(project.labelled()),
            "classes": list(project.counts().items()),
            "model": queue.models_loaded,
            "unranked": sum(1 for _ in queue.unranked()),
            "queue": queue.first(order),
            "training": trainer.status,
        }

    @app.get("/api/clip")
    def clip(name: str = clip_name) -> dict[str, Any]:
        seconds, assistant = queue.seconds(name), queue.assistant
        proposal = assistant.propose(name).events if assistant else None
        return {"seconds": seconds, "proposal": proposal}

    @lru_cache(4)
    def samples_of(name: str) -> tuple[np.ndarray, int]:
        queue.seconds(name)
        rate = int(np.clip(probe(project.paths[name])[1], *PLAYER_RATES))
        return read_audio(project.paths[name], sample_rate=rate), rate

    @app.get("/api/sound")
    def sound(name: str = clip_name) -> Response:
        samples, rate = samples_of(name)
        loud = 0.9 * samples / np.abs(samples).max(initial=1e-4)
        return Response(encoded(loud, rate), media_type="audio/wav")

    @app.get("/api/picture")
    def picture(name: str = clip_name) -> Response:
        return Response(spectrogram_jpeg(*samples_of(name), *PICTURE_SIZE), media_type="image/jpeg")

    @app.get("/api/answer")
    def read_answer(name: str = clip_name) -> dict[str, Any]:
        return project.answer(name).model_dump()

    @app.put("/api/answer")
    def save_answer(
        before: Annotated[dict[str, Any], Body()], after: Answer, name: str, key: str = ""
    ) -> Any:
        if key not in ("", project.key):
            raise HTTPException(409, "The server now has another folder or table.")
        name = known(name)
        return {"saved": project.change(name, before, after), "answer": project.answer(name).model_dump()}

    @app.post("/api/align")
    def align(sequence: Annotated[list[ClassName], Field], name: str = clip_name) -> dict[str, Any]:
        if not queue.assistant:
            raise InputError("There is no model to place boundaries yet.")
        aligned = queue.assistant.align(name, sequence)
        return {"times": [event[:2] for event in aligned.events], "fit": aligned.confidence}

    @app.post("/api/skip")
    def skip(name: str = clip_name) -> None:
        queue.skip(name)

    @app.post("/api/classes")
    def add_class(label: Annotated[ClassName, Field]) -> str:
        classes = project.add_classes([label], typed=True)
        return label if label in classes else next(c for c in classes if label_key(c) == label_key(label))

    @app.post("/api/settle")
    def settle(are_to_do: Annotated[bool, Body(embed=True)]) -> None:
        project.settle(are_to_do=are_to_do)

    @app.post("/api/train")
    def train() -> None:
        trainer.start()

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return OwnPagesOnly(app)

"""The routes of `seqsed serve`. A request brings its audio, and can name no path or URL."""

import asyncio
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Self

import fastapi
import prometheus_client as prometheus
from fastapi import FastAPI, HTTPException, Query, Response, WebSocket, WebSocketDisconnect
from fastapi.responses import FileResponse, JSONResponse
from pydantic import BaseModel, Field, model_validator
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from sedcore.audio.live import from_pcm
from sedcore.audio.probe import probe
from sedcore.audio.read import ToMono
from sedcore.base.errors import InputError
from sedcore.models.streaming import LIVE_LATENCY
from seqsed.operations.steps.listener import Listener, records
from seqsed.services.loopback import OWN_NAMES, OwnPagesOnly, TokenOnly
from seqsed.web.engine import Engine, ServesModel

VERSION_HEADER, WARNING_HEADER = "X-Model-Version", "X-Warning"
IDLE_SECONDS, UPLOAD_SECONDS, MOST_STREAMS, SHORTEST_TOKEN = 20, 900, 16, 16
PAGE = {"/": "api.html", "/docs": "api.html", "/api.js": "api.js", "/style.css": "style.css"}
ABOUT = """\
The WebSocket at /stream?rate=HZ takes binary messages of raw mono 16-bit samples, and sends each event as a \
JSON message once it is sure. Any text message ends the audio. The last answer has "end": true."""
REFUSALS = {
    400: "The body is not audio that can be read.",
    401: "The token is missing or wrong.",
    408: "The body stalled.",
    413: "The body, or its audio, is past the server's limit.",
    503: "The server is busy; try again after Retry-After seconds.",
}


class Request(ServesModel):
    host: str
    token: str | None = Field(None, repr=False)
    max_mb: float = Field(gt=0)
    max_minutes: float = Field(gt=0)
    max_requests: int = Field(ge=1)

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if (self.token or self.host not in OWN_NAMES) and len(self.token or "") < SHORTEST_TOKEN:
            raise ValueError(
                f"set SEQSED_TOKEN to {SHORTEST_TOKEN} secret characters or more, to serve on {self.host}"
            )
        return self


class Detection(BaseModel):
    onset: float = Field(description="In seconds")
    offset: float
    event_label: str
    confidence: float = Field(ge=0, le=1)


class Refusal(BaseModel):
    detail: str


class Health(BaseModel):
    status: str = "ok"
    model: str = Field(description="The registry's version, or the digest of the weights")


class Metrics:
    def __init__(self) -> None:
        shared: dict[str, Any] = {"namespace": "seqsed", "registry": prometheus.CollectorRegistry()}
        self.registry = shared["registry"]
        prometheus.ProcessCollector(registry=self.registry)
        self.requests = prometheus.Counter("requests", "Answers of /detect", ["status", "model"], **shared)
        self.seconds = prometheus.Histogram("request_seconds", "From a request to its answer", **shared)
        self.audio = prometheus.Counter("audio_seconds", "Audio that has been heard", **shared)
        self.events = prometheus.Counter("events", "Events that have been sent", ["event_label"], **shared)
        self.busy = prometheus.Gauge("in_progress", "Requests and streams", ["route"], **shared)
        self._open = {"detect": 0, "stream": 0}

    @contextmanager
    def admitted(self, route: str, most: int) -> Iterator[None]:
        if self._open[route] >= most:
            raise HTTPException(503, REFUSALS[503], {"Retry-After": "1"})
        self._open[route] += 1
        try:
            with self.busy.labels(route).track_inprogress():
                yield
        finally:
            self._open[route] -= 1

    def counted(self, events: list[dict[str, Any]], seconds: float) -> list[dict[str, Any]]:
        self.audio.inc(seconds)
        for event in events:
            self.events.labels(event["event_label"]).inc()
        return events


async def _saved_body(request: fastapi.Request, folder: Path, most_bytes: float) -> Path:
    too_large = HTTPException(413, f"The body is over {most_bytes / 1e6:g} MB.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    path, chunks, deadline = folder / "body", request.stream(), time.monotonic() + UPLOAD_SECONDS
    with path.open("wb+") as file:
        try:
            while chunk := await asyncio.wait_for(
                anext(chunks, b""), min(IDLE_SECONDS, deadline - time.monotonic())
            ):
                if file.tell() + len(chunk) > most_bytes:
                    raise too_large
                file.write(chunk)
        except TimeoutError, ClientDisconnect:
            raise HTTPException(408, REFUSALS[408], {"Connection": "close"}) from None
        file.seek(4)
        # Only M4A is known by its ending. Every other format is found from its content.
        return path.rename(path.with_suffix(".m4a")) if file.read(4) == b"ftyp" else path


def api_app(settings: Request, say: Callable[[str], None]) -> ASGIApp:
    engine, metrics = Engine(settings, say), Metrics()
    app = FastAPI(title="seqsed", description=ABOUT, docs_url=None, redoc_url=None)

    async def detected(request: fastapi.Request, channel: int | None, path: Path) -> Response:
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise InputError(
                "the body must be the audio file itself, not a form; with curl, use --data-binary"
            )
        seconds, _ = await asyncio.to_thread(probe, path)
        if seconds > 60 * settings.max_minutes:
            raise HTTPException(413, f"The audio lasts over {settings.max_minutes:g} minutes.")
        served, result = await asyncio.wrap_future(engine.submit(path, seconds, channel))
        if isinstance(result, InputError):
            raise result
        headers = {VERSION_HEADER: served.version}
        headers |= {WARNING_HEADER: result.warning.replace(str(path), "the body")} if result.warning else {}
        return JSONResponse(
            metrics.counted(records(result.found.events, served.thresholds), seconds), headers=headers
        )

    @app.post(
        "/detect",
        response_model=list[Detection],
        responses={status: {"model": Refusal, "description": text} for status, text in REFUSALS.items()},
        openapi_extra={
            "requestBody": {
                "required": True,
                "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
            }
        },
    )
    async def detect(
        request: fastapi.Request, channel: Annotated[int | None, Query(ge=1)] = None
    ) -> Response:
        """The events in the audio file that is the body. The header X-Model-Version names the model."""
        started, version = time.monotonic(), {VERSION_HEADER: engine.served.version}
        try:
            with metrics.admitted("detect", settings.max_requests), tempfile.TemporaryDirectory() as folder:
                path = await _saved_body(request, Path(folder), 1e6 * settings.max_mb)
                response = await detected(request, channel, path)
        except InputError as error:
            response = JSONResponse({"detail": str(error).replace(str(path), "the body")}, 400, version)
        except HTTPException as error:
            response = JSONResponse(
                {"detail": error.detail}, error.status_code, {**version, **(error.headers or {})}
            )
        metrics.requests.labels(response.status_code, response.headers[VERSION_HEADER]).inc()
        metrics.seconds.observe(time.monotonic() - started)
        return response

    async def follow(socket: WebSocket, rate: int, latency: float) -> None:
        model, version, thresholds = engine.served
        listener, odd = (
            Listener(model, ToMono("the stream", rate, model.clock.sample_rate), latency, thresholds),
            b"",
        )

        async def send(events: list[dict[str, Any]], seconds: float) -> None:
            for event in metrics.counted(events, seconds):
                await asyncio.wait_for(socket.send_json(event | {"model": version}), IDLE_SECONDS)

        while (content := (await asyncio.wait_for(socket.receive(), IDLE_SECONDS)).get("bytes")) is not None:
            samples, odd = from_pcm(odd + content)
            await send(await asyncio.to_thread(listener.push, samples), len(samples) / rate)
        await send(await asyncio.to_thread(listener.finish), 0)
        await socket.send_json({"end": True, "seconds": listener.position, "model": version})

    @app.websocket("/stream")
    async def stream(
        socket: WebSocket,
        rate: Annotated[int | None, Query(ge=1000, le=500_000)] = None,
        latency: Annotated[float, Query(gt=0, le=600)] = LIVE_LATENCY,
    ) -> None:
        await socket.accept()
        code, reason = 1000, ""
        # A client that has gone can be told nothing more.
        with suppress(WebSocketDisconnect, RuntimeError):
            try:
                with metrics.admitted("stream", MOST_STREAMS):
                    await follow(socket, rate or engine.served.model.clock.sample_rate, latency)
            except HTTPException:
                code, reason = 1013, "The server is busy."
            except (InputError, TimeoutError) as error:
                code, reason = 1008, str(error) or f"Nothing moved for {IDLE_SECONDS} s."
            await socket.close(code, reason)

    @app.get("/health")
    async def health() -> Health:
        """Answers once a model is loaded. It needs no token."""
        return Health(model=engine.served.version)

    @app.get("/metrics", response_class=fastapi.responses.PlainTextResponse)
    async def scrape() -> Response:
        """For Prometheus."""
        return Response(
            prometheus.generate_latest(metrics.registry), media_type=prometheus.CONTENT_TYPE_LATEST
        )

    async def page(request: fastapi.Request) -> Response:
        path = Path(__file__).with_name("static") / PAGE[request.scope["path"]]
        return FileResponse(path, headers={"Content-Security-Policy": "default-src 'self'; img-src data:"})

    for address in PAGE:
        app.get(address, include_in_schema=False)(page)
    return (
        TokenOnly(app, settings.token, {"/health", "/openapi.json", *PAGE})
        if settings.token
        else OwnPagesOnly(app)
    )

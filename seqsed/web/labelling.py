"""The labelling page's routes."""

from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI

from sedcore.base.errors import InputError
from sedcore.labels.checks import label_key
from seqsed.operations import train
from seqsed.storage.label_project import Answer, Change, ClassName
from seqsed.web.app import check_project, known, page_app
from seqsed.web.queue import ListName, Queue
from seqsed.web.trainer import Trainer

Field = Body(embed=True)


def labelling_app(queue: Queue, trainer: Trainer, training: train.Request) -> FastAPI:
    project = queue.project
    app = page_app("label.html", project.paths, trainer, queue.serving)

    def checked(name: str) -> str:
        known(project.paths, name)
        return name

    clip_name = Depends(checked)

    @app.get("/api/status")
    def status(order: ListName = "random", search: str = "") -> dict[str, Any]:
        project.follow_hand_edits()
        return {
            "file": str(project.sequences.path),
            "project": project.key,
            "unsettled": len(project.unsettled()),
            "clips": len(project.paths),
            "labelled": len(project.labelled()),
            "classes": list(project.counts().items()),
            "model": queue.models_loaded,
            "unranked": sum(1 for _ in queue.unranked()),
            "queue": queue.found(search) if search.strip() else queue.first(order),
            "training": trainer.status,
        }

    @app.get("/api/proposal")
    def proposal(name: str = clip_name) -> Any:
        return queue.assistant.propose(name).events if queue.assistant and queue.is_short(name) else None

    @app.get("/api/answer")
    def read_answer(name: str = clip_name) -> dict[str, Any]:
        project.follow_hand_edits()
        return project.answer(name).model_dump()

    @app.put("/api/answer")
    def save_answer(
        before: Annotated[dict[str, Any], Body()], after: Answer, name: str, key: str = ""
    ) -> Any:
        check_project(project.key, key)
        is_saved = project.change([Change(checked(name), before, after)])
        return {"saved": is_saved, "answer": project.answer(name).model_dump()}

    @app.post("/api/align")
    def align(sequence: Annotated[list[ClassName], Field], name: str = clip_name) -> dict[str, Any]:
        if not queue.assistant:
            raise InputError("There is no model to place boundaries yet.")
        aligned = queue.assistant.align(name, sequence)
        return {"times": [event[:2] for event in aligned.events], "fit": aligned.confidence}

    @app.post("/api/skip")
    def skip(order: ListName = "random", name: str = clip_name) -> None:
        queue.skip(name, order)

    @app.post("/api/classes")
    def add_class(label: Annotated[ClassName, Field]) -> str:
        classes = project.add_classes([label], typed=True)
        return label if label in classes else next(c for c in classes if label_key(c) == label_key(label))

    @app.post("/api/rename")
    def rename(
        label: Annotated[str, Body()], to: Annotated[ClassName | None, Body()] = None, key: str = ""
    ) -> int:
        check_project(project.key, key)
        return project.rename_class(label, to)

    app.post("/api/unrename")(project.undo_rename)

    @app.post("/api/settle")
    def settle(are_to_do: Annotated[bool, Body(embed=True)]) -> None:
        project.settle(are_to_do=are_to_do)

    @app.post("/api/train")
    def start_training() -> None:
        if not any(labels.tokens for labels in project.labelled().values()):
            raise InputError("Label some sounds first.")
        if project.unsettled():
            raise InputError("First say, above, what the blank rows mean.")
        files = [file.path for file in (project.sequences, project.timed) if file.path.exists()]
        trainer.start({"train": dict(training) | {"labels": files}}, use_model)

    def use_model() -> str:
        queue.use_model(training.out)
        return f"Now using {training.out}"

    return app

"""The deployments of prefect.yaml, and their schedules."""

import pkgutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate, WorkPoolCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.workers.process import ProcessWorker
from pydantic_core import to_jsonable_python

from sedcore.base.errors import InputError
from sedcore.base.files import cache_key, read_text

PROJECT = yaml.safe_load(read_text(Path(__file__).with_name("prefect.yaml")))
WORK_POOL = PROJECT["definitions"]["work_pool"]["name"]


def deploy() -> list[str]:
    """Make what is missing. One that exists keeps its schedules and settings, and gets today's form."""
    names = []
    with get_client(sync_client=True) as client:
        _ensure_pool(client)
        for entry in PROJECT["deployments"]:
            flow = pkgutil.resolve_name(entry["entrypoint"])
            names.append(name := f"{flow.name}/{entry['name']}")
            form = flow.parameters.model_dump_for_openapi()
            try:
                known = client.read_deployment_by_name(name)
            except ObjectNotFound:
                client.create_deployment(
                    client.create_flow(flow),
                    entry["name"],
                    description=flow.description,
                    entrypoint=entry["entrypoint"],
                    pull_steps=PROJECT["pull"],
                    parameter_openapi_schema=form,
                    work_pool_name=WORK_POOL,
                    job_variables=entry["work_pool"]["job_variables"],
                )
                continue
            if known.entrypoint != entry["entrypoint"]:
                raise InputError(f"the server's deployment {name} is not seqsed's; rename it, or use another")
            if known.parameter_openapi_schema != form:
                client.update_deployment(known.id, DeploymentUpdate(parameter_openapi_schema=form))
    return names


def _ensure_pool(client: SyncPrefectClient) -> None:
    # With its template given, so that the server does not ask GitHub for one.
    template = ProcessWorker.get_default_base_job_template()
    with suppress(ObjectAlreadyExists):
        client.create_work_pool(WorkPoolCreate(name=WORK_POOL, type="process", base_job_template=template))


def schedule(flow: str, cron: str, owner: Path, parameters: dict[str, Any]) -> str:
    """Run a deployment on `cron`, in place of any schedule that writes to `owner`. "off" removes it."""
    try:
        times = None if cron == "off" else CronSchedule(cron=cron, timezone="UTC")
    except ValueError:
        raise InputError(f"--cron {cron}: expected five fields, such as '0 2 * * *', or off") from None
    name, slug = next(name for name in deploy() if name.startswith(f"{flow}/")), cache_key(owner.absolute())
    with get_client(sync_client=True) as client:
        deployment = client.read_deployment_by_name(name)
        own = [earlier for earlier in deployment.schedules if earlier.slug == slug]
        for earlier in own:
            client.delete_deployment_schedule(deployment.id, earlier.id)
        if times is None and not own:
            others = [
                str(s.parameters.get("registry") or s.parameters.get("out")) for s in deployment.schedules
            ]
            raise InputError(
                f"{name} has no schedule for {owner.absolute()}; it has for: {', '.join(others) or 'nothing'}"
            )
        if times is None:
            return f"{name} is no longer scheduled for {owner}"
        entry = DeploymentScheduleCreate(schedule=times, slug=slug, parameters=to_jsonable_python(parameters))
        client.request(
            "POST",
            "/deployments/{id}/schedules",
            path_params={"id": deployment.id},
            json=[entry.model_dump(mode="json", exclude_unset=True)],
        )
        # The scheduler looks at a changed deployment within seconds, and at the others once a minute.
        client.update_deployment(deployment.id, DeploymentUpdate(description=deployment.description))
    return f"{name} is scheduled for {owner} at '{cron}' UTC"

"""SeaweedFS as an S3 store with a key, for the tests and the three hosts."""

import json
import secrets
import socket
from contextlib import ExitStack
from pathlib import Path

LISTENERS = ("master", "volume", "filer", "s3")


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def seaweed(folder: Path, address: str) -> tuple[list[str], dict[str, str]]:
    """The server's command, and the AWS settings of its clients."""
    key = {"accessKey": "seqsed", "secretKey": secrets.token_hex(16)}
    identity = {"name": "seqsed", "credentials": [key], "actions": ["Admin", "Read", "Write", "List"]}
    folder.mkdir(parents=True)
    (folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{listener}.port{kind}" for listener in LISTENERS for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [
        *("weed", "server", "-s3", f"-dir={folder}", f"-ip={address}", f"-s3.config={folder / 'keys.json'}"),
        *(
            "-master.telemetry=false",
            "-s3.port.iceberg=0",
            "-master.volumeSizeLimitMB=1000",
            "-volume.max=100",
        ),
        *("-volume.preStopSeconds=0", "-master.electionTimeout=1s", "-master.raftHashicorp"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    return command, {
        "AWS_ENDPOINT_URL": f"http://{address}:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": key["accessKey"],
        "AWS_SECRET_ACCESS_KEY": key["secretKey"],
        "AWS_EC2_METADATA_DISABLED": "true",
    }

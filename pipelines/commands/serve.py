"""beamscribe serve [--port N]"""

import logging
import os
from argparse import Namespace
from importlib.util import find_spec

from ...errors import ConfigError
from ..config.compose import Config
from ..config.keys import BACKEND, FRONTEND, MACHINE
from ..config.settings import Settings
from .command import Command, Option

log = logging.getLogger("beamscribe")


def run(config: Config, arguments: Namespace) -> int:
    """Load the models, and answer requests until the process is told to stop."""
    config.check()
    settings = Settings.of(config.values)
    for option in ("max_upload", "max_hours", "queue"):
        if not getattr(arguments, option) > 0:
            raise ConfigError(f"--{option.replace('_', '-')}: must be more than 0.")
    if not all(map(find_spec, ("fastapi", "python_multipart", "uvicorn"))):
        raise ConfigError("serve needs FastAPI and uvicorn. In beamscribe's folder, run: pip install '.[server]'")
    from ..server.access import KEY_VARIABLE, check_address
    from ..server.listener import base_url, http_server, listen

    key = os.environ.get(KEY_VARIABLE, "").strip()
    check_address(arguments.host, key)
    with listen(arguments.host, arguments.port) as listener:
        from ..api import Pipeline
        from ..server.app import MEGABYTE, Limits, create_app

        pipeline = Pipeline(settings)
        _ = pipeline.recogniser
        limits = Limits(
            upload_bytes=arguments.max_upload * MEGABYTE,
            audio_seconds=arguments.max_hours * 3600,
            requests=arguments.queue,
        )
        log.info("Serving at %s", base_url(listener))
        http_server(create_app(pipeline, limits, key)).run([listener])
    return 0


COMMAND = Command(
    run=run,
    options=(
        Option("--port", type=int, default=8000, metavar="N", help="the default is 8000; 0 takes any free one"),
        Option("--host", default="127.0.0.1", help="any address but loopback needs a key in BEAMSCRIBE_API_KEY"),
        Option("--max-upload", type=int, default=1000, metavar="MB", help="of one request; the default is 1000"),
        Option("--max-hours", type=float, default=4, metavar="H", help="of one recording; the default is 4"),
        Option("--queue", type=int, default=16, metavar="N", help="requests held at a time; the default is 16"),
    ),
    settings=(*FRONTEND, *BACKEND, *MACHINE),
    example="--port 8000",
)

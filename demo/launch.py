"""Starting the app: its command line, its workers and its server."""

import gc
import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import psutil
import typer
from typer import Option

from demo.jobs.chores import Chores
from demo.jobs.workers import ProcessWorker, Worker, ZeroGpuWorker, on_zero_gpu
from demo.server import network
from demo.server.limits import COURSE_DAYS, limits_for
from nanogpt.cli.terminal import run_app
from nanogpt.support import builtin
from nanogpt.support.errors import UserError
from nanogpt.support.messages import say

MOST_WORKERS, MOST_WORKERS_ON_A_GPU = 8, 2
WAITING_REQUESTS = 1000  # unless it is given a number, Gradio lets only one wait on ZeroGPU

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command()
def serve(
    port: Annotated[
        int | None, Option(min=1, max=65535, help="Default: the first free one from 7860.")
    ] = None,
    host: Annotated[str | None, Option(help="Default: 127.0.0.1, this machine alone.")] = None,
    share: Annotated[bool, Option("--share", help="Make a public gradio.live link.")] = False,
    classroom: Annotated[bool, Option("--classroom", help="Serve the local network.")] = False,
    runs: Annotated[Path, Option(help="Where runs and texts are kept.")] = Path("runs"),
    publish: Annotated[
        list[str] | None, Option(help="Let all visitors use this model, by path or name. May be repeated.")
    ] = None,
    keep_days: Annotated[
        float | None,
        Option(
            min=0.1,
            max=3650,
            envvar="NANOGPT_KEEP_DAYS",
            help=f"How long visitors' work is kept. Default: {COURSE_DAYS} with --classroom, or else 1.",
        ),
    ] = None,
    device: Annotated[Literal["auto", "cpu", "cuda", "mps"], Option(help="What trains.")] = "auto",
    precision: Annotated[
        Literal["float32", "bfloat16", "float16"] | None, Option(help="Default: the fastest here.")
    ] = None,
) -> None:
    """Train a GPT on your own text in the browser, and see how it works inside."""
    host, share = network.choose_host(host, classroom), network.wants_share_link(share)
    shared = classroom or on_zero_gpu() or network.others_can_reach(host, share)
    os.environ.update(GRADIO_ANALYTICS_ENABLED="False", HF_HUB_DISABLE_TELEMETRY="1")
    network.bypass_proxy(host)
    in_notebook = os.environ.get("NANOGPT_NOTEBOOK_URL", "")  # set by nanogpt.launch
    secret = urlsplit(in_notebook).path.rstrip("/")
    if in_notebook:
        threading.Thread(target=_end_with_notebook, daemon=True).start()
    runs.mkdir(parents=True, exist_ok=True)

    # The first worker warms up while this process does its own slow imports.
    workers: list[Worker] = [ZeroGpuWorker(device) if on_zero_gpu() else ProcessWorker(device, shared)]

    gc.disable()  # a fifth of the time to start would go on searching the libraries for garbage
    import segno
    from starlette.middleware import Middleware

    from demo import ui
    from demo.jobs.queue import Jobs
    from demo.server.classroom import KEY_VARIABLE, open_classroom
    from demo.server.lab import Lab
    from demo.server.private import OwnerOnly
    from demo.server.sessions import share_one_session
    from demo.server.upkeep import keep_up
    from demo.server.uploads import UploadGuard
    from demo.server.visitors import Visitor
    from demo.store import texts
    from demo.store.entries import public_entry, source_named
    from nanogpt.storage import hub
    from nanogpt.support.device import describe, pick_device, unsupported_gpu, usable_cores

    machine = describe(pick_device(device))
    machine = replace(machine, precision=precision or machine.precision)
    limits = limits_for(shared, machine.device)
    if keep_days or classroom:
        limits = replace(limits, keep_days=keep_days or COURSE_DAYS)
    if shared and not on_zero_gpu():  # a core each: more runs finish that way than with all cores on one run
        count = min(usable_cores(), MOST_WORKERS if machine.device == "cpu" else MOST_WORKERS_ON_A_GPU)
        workers += [ProcessWorker(device, polite=True) for _ in range(count - 1)]
    published = [source_named(name, runs) for name in publish or []]
    published = [source for source in published if source not in builtin.MODELS or Path(source).exists()]
    for source in published:
        if public_entry(source).needs_download:
            hub.download(source)
    lab = Lab(runs.resolve(), shared, limits, Jobs(workers, limits.queue, limits.seconds), machine, published)
    if device == "auto" and (card := unsupported_gpu()):
        lab.unused_gpu = card
        print(say("note.unsupported_gpu", card=card), flush=True)
    if shared:
        lab.classroom, lab.chores = open_classroom(lab.folder), Chores(limits.seconds)
        keep_up(lab)

    blocks = ui.build(lab).queue(max_size=WAITING_REQUESTS)
    try:
        blocks.launch(
            server_name=host,
            server_port=port,
            share=share,
            prevent_thread_lock=True,
            quiet=True,
            max_threads=400,  # each page that follows a run holds one, asleep
            max_file_size=int(max(limits.text_mb, limits.model_mb) * 1e6),
            app_kwargs={
                "middleware": [Middleware(UploadGuard, limits) if shared else Middleware(OwnerOnly, secret)]
            },
            root_path=in_notebook if secret else None,
            **ui.launch_options(),
        )
    except OSError as error:
        raise UserError("cannot_listen", host=host, port=port or 7860) from error
    share_one_session(blocks)
    gc.freeze()
    gc.enable()
    print(say("launch.open", address=blocks.share_url or blocks.local_url), flush=True)
    if classroom:
        lab.address = f"http://{network.address_for_class(host)}:{blocks.server_port}"
        print(say("shared.join", address=lab.address), flush=True)
        segno.make(lab.address).terminal(compact=True)
    if lab.classroom and not os.environ.get(KEY_VARIABLE, "").strip():  # whoever set that knows the link
        address = (blocks.share_url or blocks.local_url or "").rstrip("/")
        print(say("launch.teacher", address=f"{address}/#teacher={lab.classroom.key}"), flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(UserError):  # while the browser loads the page; which reports it, if this fails
        texts.open_dataset(Visitor(lab, "0" * 32, None), texts.DEFAULT)
    blocks.block_thread()


def _end_with_notebook() -> None:
    """However that ends. The workers then follow."""
    notebook = psutil.Process().parent()
    with suppress(psutil.NoSuchProcess):
        while notebook and notebook.is_running() and notebook.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    os._exit(0)


def main() -> None:
    run_app(app, "nanogpt-lab")


if __name__ == "__main__":
    main()

"""The commands that run the service."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

DataDir = Annotated[
    Path | None, typer.Option(help="Where everything is kept.  [default: ginitree-data]")
]


@contextmanager
def _plain_errors() -> Iterator[None]:
    from ginitree.errors import GinitreeError

    try:
        yield
    except GinitreeError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


@app.command()
def serve(
    host: Annotated[
        str | None,
        typer.Option(
            help="The address to listen on. Beyond loopback, requests need an API key.  "
            "[default: 127.0.0.1]"
        ),
    ] = None,
    port: Annotated[int | None, typer.Option(help="0 takes a free one.  [default: 8000]")] = None,
    data_dir: DataDir = None,
) -> None:
    """Run the API, and a worker for its jobs."""
    from ginitree_service import serve
    from ginitree_service.settings import Settings, load

    with _plain_errors():
        serve.run(load(Settings, host=host, port=port, data_dir=data_dir))


@app.command()
def worker(
    name: Annotated[
        str, typer.Option(help="A worker takes up the unfinished jobs of the last of its name.")
    ] = "extra",
    data_dir: DataDir = None,
    supervised: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Run one more worker on a data folder."""
    from ginitree_service.jobs.process import run_worker
    from ginitree_service.settings import Settings, load

    with _plain_errors():
        run_worker(load(Settings, data_dir=data_dir), name, supervised=supervised)


@app.command("compile")
def compile_kernels() -> None:
    """Compile the kernels now, so that the first start need not."""
    from ginitree_service.settings import Settings, load
    from ginitree_service.startup import choose_processor

    with _plain_errors():
        choose_processor(load(Settings))
    from ginitree.warmup import warm_up

    warm_up()


@app.command()
def openapi() -> None:
    """Print the OpenAPI document."""
    from ginitree_service.api.app import openapi_text

    typer.echo(openapi_text(), nl=False)

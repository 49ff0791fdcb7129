"""This module defines `survey serve`."""

from pathlib import Path

import click

from survey.cli import options
from survey.cli.hub import DEFAULT_PORT, needing_hub_extra
from survey.cli.printing import say
from survey.cli.records import open_survey


@click.command()
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="0.0.0.0 shares it, with TLS.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, show_default=True
)
@click.option(
    "--secure",
    is_flag=True,
    help="Use TLS on loopback too.",
)
@options.data
def serve(host: str, port: int, secure: bool, data: Path | None) -> None:
    """Run the hub that rigs sync to, and the pages for looking at and correcting
    counts."""
    with needing_hub_extra():
        from survey.web.pages import office_routers
        from survey.web.server import Server

    survey = open_survey(data, create=True)
    server = Server(survey, office_routers(survey), host, port, secure)
    say(f"Serving {survey.folder} at {server.url}")
    if server.on_loopback:
        say(f"Open this link to log in: {server.own_link}")
    if server.secure:
        survey.local.served_at = server.url
        say(
            "Let a rig in with `survey hub pair NAME`, "
            "and a person with `survey hub login NAME`."
        )
    server.run()

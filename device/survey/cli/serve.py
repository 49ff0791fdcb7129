"""`survey serve`, and `survey hub`, which says who may use it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from survey.cli import options
from survey.cli.printing import print_records, say
from survey.errors import SurveyError

if TYPE_CHECKING:
    from survey.records.folder import SurveyFolder

PORT = 8750
host = click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="0.0.0.0 shares it, with TLS and tokens.",
)
port = click.option(
    "--port", type=click.IntRange(0, 65535), default=PORT, show_default=True
)
_url = click.option(
    "--url",
    help="The address at which the server is reached.  [default: the one it last served]",
)


@contextmanager
def needing_hub_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise SurveyError(
            f"serving needs {error.name}: run `make hub`, or pip install '.[hub]'"
        ) from error


@click.command()
@host
@port
@click.option(
    "--secure",
    is_flag=True,
    help="Use TLS and tokens on loopback too, as on a shared computer.",
)
@options.data
def serve(host: str, port: int, secure: bool, data: Path | None) -> None:
    """Run the hub that rigs sync to, and the pages for looking at and correcting counts."""
    with needing_hub_extra():
        from survey.web.pages import office_routers
        from survey.web.server import Server

    survey = options.open_survey(data, create=True)
    server = Server(survey, office_routers(survey), host, port, secure)
    say(f"Serving {survey.folder} at {server.url}")
    if server.secure:
        survey.local.served_at = server.url
        say(
            "Let a rig in with `survey hub pair NAME`, and a person with `survey hub login NAME`."
        )
    server.run()


@click.group()
def hub() -> None:
    """Give rigs and people access to `survey serve`, or take it away."""


def _address(survey: "SurveyFolder", url: str | None) -> str:
    from survey.web.server import url_of

    if url and not url.startswith("https://"):
        raise click.BadParameter("it must start with https://", param_hint="--url")
    return (
        url or survey.local.served_at or url_of("0.0.0.0", PORT, secure=True)
    ).rstrip("/")


@hub.command()
@click.argument("name")
@_url
@options.data
def pair(name: str, url: str | None, data: Path | None) -> None:
    """Print the code with which the rig NAME pairs: `survey sync CODE`."""
    from survey.records.tokens import Holder, issue_token
    from survey.sync.pairing import Pairing

    survey = options.open_survey(data, create=True)
    with needing_hub_extra():
        from survey.web.tls import fingerprint

        address = _address(survey, url)
    say(
        f"For the hub at {address}. On the rig, run `survey sync` with this code, which is secret:"
    )
    click.echo(
        Pairing(
            url=address,
            fingerprint=fingerprint(survey.folder),
            token=issue_token(survey, Holder(name, "rig")),
        ).as_code()
    )


@hub.command()
@click.argument("name")
@_url
@options.data
def login(name: str, url: str | None, data: Path | None) -> None:
    """Print a link and QR code that log the person NAME in. Their corrections carry that name."""
    survey = options.open_survey(data, create=True)
    with needing_hub_extra():
        click.echo(login_link(survey, name, _address(survey, url)))


def login_link(survey: "SurveyFolder", name: str, address: str) -> str:
    """Also drawn as a QR code in a terminal. The token follows a #, so it enters no log."""
    import segno

    from survey.records.tokens import Holder, issue_token

    link = f"{address}/login#{issue_token(survey, Holder(name, 'person'))}"
    if sys.stderr.isatty():
        segno.make(link).terminal(sys.stderr, compact=True)
    return link


@hub.command("list")
@options.data
@options.as_json
def list_holders(data: Path | None, as_json: bool) -> None:
    """List who has a token."""
    from survey.records.tokens import holders

    print_records(
        [asdict(holder) for holder in holders(options.open_survey(data))], as_json
    )


@hub.command()
@click.argument("name")
@options.data
def revoke(name: str, data: Path | None) -> None:
    """Take NAME's tokens away, at once."""
    from survey.records import tokens

    tokens.revoke(options.open_survey(data), name)
    say(f"{name} has no access any more.")

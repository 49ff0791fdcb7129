"""This module defines `survey hub`, which decides who may use `survey serve`.

The server's libraries are an optional extra, so they are imported where they are
used, inside `needing_hub_extra`.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from urllib.parse import urlsplit

import click

from survey.cli import options
from survey.cli.printing import print_records, say
from survey.cli.records import open_survey
from survey.errors import SurveyError
from survey.records import tokens
from survey.records.folder import SurveyFolder
from survey.sync.membership import learn_ids
from survey.sync.pairing import Pairing, is_loopback

DEFAULT_PORT = 8750

url_option = click.option(
    "--url",
    help="The address at which the server is reached.  "
    "[default: the one it last served]",
)


@contextmanager
def needing_hub_extra() -> Iterator[None]:
    """Turn a failed import into advice on how to install the hub extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SurveyError(
            f"serving needs {error.name}: run `make hub`, or pip install '.[hub]'"
        ) from error


@click.group()
def hub() -> None:
    """Give rigs and people access to `survey serve`, or take it away."""


@hub.command()
@click.argument("name")
@url_option
@options.data
def pair(name: str, url: str | None, data: Path | None) -> None:
    """Print the code with which the rig NAME pairs: `survey sync CODE`."""
    survey = open_survey(data, create=True)
    with needing_hub_extra():
        from survey.web.tls import fingerprint

    address = _address(survey, url)
    say(
        f"For the hub at {address}. "
        "On the rig, run `survey sync` with this code, which is secret:"
    )
    pairing = Pairing(
        url=address,
        fingerprint=fingerprint(survey.folder),
        token=tokens.issue_token(survey, tokens.Holder(name, "rig")),
        survey_ids=learn_ids(survey),
    )
    click.echo(pairing.as_code())


@hub.command()
@click.argument("name")
@url_option
@options.data
def login(name: str, url: str | None, data: Path | None) -> None:
    """Print a link and QR code that log the person NAME in. Their corrections carry
    that name."""
    survey = open_survey(data, create=True)
    click.echo(login_link(survey, name, _address(survey, url)))


@hub.command("list")
@options.data
@options.as_json
def list_holders(data: Path | None, as_json: bool) -> None:
    """List who has a token."""
    holders = tokens.holders(open_survey(data))
    print_records([asdict(holder) for holder in holders], as_json)


@hub.command()
@click.argument("name")
@options.data
def revoke(name: str, data: Path | None) -> None:
    """Take NAME's tokens away, at once."""
    tokens.revoke(open_survey(data), name)
    say(f"{name} has no access any more.")


def login_link(survey: SurveyFolder, name: str, address: str) -> str:
    """Return a new login link for a person, and draw its QR code in a terminal."""
    with needing_hub_extra():
        import segno

    token = tokens.issue_token(survey, tokens.Holder(name, "person"))
    # A browser does not send what follows the #, so the token enters no log.
    link = f"{address}/login#{token}"
    if sys.stderr.isatty():
        segno.make(link).terminal(sys.stderr, compact=True)
    return link


def _is_private(url: str) -> bool:
    """Tell whether what is sent to a URL is encrypted, or stays on this computer."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    on_loopback = is_loopback(parts.hostname or "")
    return url.startswith("https://") or (parts.scheme == "http" and on_loopback)


def _address(survey: SurveyFolder, url: str | None) -> str:
    """Return `--url`, or the address that was last served, or the default one."""
    with needing_hub_extra():
        from survey.web.server import url_of

    if url and not _is_private(url):
        raise click.BadParameter(
            "it must start with https://, or with http://127.0.0.1", param_hint="--url"
        )
    address = url or survey.local.served_at
    if not address:
        address = url_of("0.0.0.0", DEFAULT_PORT, secure=True)
    return address.rstrip("/")

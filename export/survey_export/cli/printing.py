"""This module prints the result of the parity gate."""

import json
from dataclasses import asdict

import click

from survey_export.parity import Parity


def print_parity(parity: Parity, as_json: bool) -> None:
    """Print what torchvision and each form of the exported model counted."""
    if as_json:
        failures = parity.failures()
        result = {"passed": not failures, "failures": failures, **asdict(parity)}
        click.echo(json.dumps(result))
        return
    tallies = {"torchvision": parity.reference, **parity.exported}
    for name, tally in tallies.items():
        click.echo(f"{name:12} AP50 {tally.ap50:.4f}   {tally.total} FCUs")

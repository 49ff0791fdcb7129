"""This package defines the `survey` command. It only parses, calls and shows."""

import click

from survey.cli.lazy_group import LazyCommand, LazyGroup

COMMANDS = [
    LazyCommand("backup", "upkeep", "Make or update a consistent copy of the survey."),
    LazyCommand(
        "capture", "capture", "Take photos, count their flowers, and log both."
    ),
    LazyCommand("check", "check", "Verify the database and every photo."),
    LazyCommand("count", "count", "Count the flowers in photos, and log nothing."),
    LazyCommand("doctor", "doctor", "Check that the rig is ready."),
    LazyCommand("edit", "edit", "Correct frames, undoably."),
    LazyCommand("frames", "frames", "List the logged frames."),
    LazyCommand("free", "upkeep", "Delete the photos that a hub proves it holds."),
    LazyCommand("hub", "hub", "Give rigs and people access, or take it away."),
    LazyCommand("model", "model", "Install a model, or show the one in use."),
    LazyCommand("plots", "plots", "Import and list sites and plots."),
    LazyCommand("recount", "recount", "Count the stored photos with a new model."),
    LazyCommand("report", "report", "Write the results, or print a summary."),
    LazyCommand("rig", "rig", "Set what is the same for every shot of this rig."),
    LazyCommand("serve", "serve", "Run the hub, and the pages for reviewing counts."),
    LazyCommand("species", "species", "Import and list what is known about species."),
    LazyCommand("status", "status", "Show what is logged, waiting and unsynced."),
    LazyCommand("sync", "sync", "Exchange records and photos with a hub or a stick."),
]


@click.group(cls=LazyGroup, commands=COMMANDS)
@click.version_option(package_name="wildflower-survey")
def main() -> None:
    """Count wildflowers in top-view photos, and keep the records of a survey."""

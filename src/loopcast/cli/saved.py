"""The commands that work on saved results."""

from pathlib import Path
from typing import Any

import click

from loopcast.cli.options import PATH, blocks_option, result_options
from loopcast.cli.output import Output


@click.command()
@click.argument("file", type=PATH)
@result_options
@blocks_option
def show(file: Path, **options: Any) -> None:
    """Show a saved result, or the counts that a stand-alone minicore left."""
    from loopcast import api

    Output(options).show(api.load(file))

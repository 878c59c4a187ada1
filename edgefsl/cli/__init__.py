"""The `edgefsl` command. Each subcommand is a module that parses, calls the library and prints."""

import click

from edgefsl.cli import bench, build, classify, doctor, enroll, evaluate, export, serve, train, watch
from edgefsl.cli.group import Commands


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="edgefsl")
def main() -> None:
    """Few-shot image classification for NVIDIA Jetson devices."""


for module in bench, build, classify, doctor, enroll, evaluate, export, serve, train, watch:
    main.add_command(module.command, module.__name__.rpartition(".")[2])

"""The options from which a misspelt one gets its suggestions."""

import argparse
import importlib
import re

import pytest

from harness.cli.main import COMMANDS, option_names


@pytest.mark.parametrize("command", COMMANDS)
def test_they_are_those_that_the_help_describes(command):
    parser = argparse.ArgumentParser()
    importlib.import_module(f"harness.cli.{command}").configure(parser)
    described = re.findall(r"^  (--[^\s,]+)", parser.format_help(), re.M)
    assert sorted(option_names(parser)) == sorted(["-h", "--help", *described])

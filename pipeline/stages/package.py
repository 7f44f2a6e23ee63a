"""Publish the current rules in the registry, and build the champion's Bento unless it exists."""

import logging

from pipeline.answering import withheld
from pipeline.errors import WARNING_PREFIX
from pipeline.release import bento
from pipeline.stages.exchange import say


def run() -> None:
    # A run shows that a rule file was refused.
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(f"{WARNING_PREFIX}%(message)s"))
    withheld.logger.addHandler(handler)
    say(bento.package())

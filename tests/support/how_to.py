"""Follows a how-to page: writes the files that it shows, and runs its commands."""

import re
import shlex

from paths import ROOT


def follow(page, cli, write):
    """A file is the block after a paragraph that names it. Returns the commands' outcomes."""
    text, outcomes = (ROOT / "docs/how-to" / page).read_text(), []
    blocks = re.findall(r"((?:^[^\n]+\n)*)\n```(\w+)\n(.*?)^```$", text, re.M | re.S)
    for paragraph, language, block in blocks:
        if language == "sh":
            for line in block.splitlines():
                outcomes.append(cli(*shlex.split(line, comments=True)[1:]))
                assert outcomes[-1].status == 0, (line, outcomes[-1].err)
        elif named := re.search(r"`(\w+\.(?:py|yaml))`", paragraph):
            write(block, named[1])
    return outcomes

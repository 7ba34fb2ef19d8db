"""Runs several dbt commands in one process, since dbt takes seconds to start. The argument is a JSON list of them."""

import json
import sys

from dbt.cli.main import dbtRunner

for command in json.loads(sys.argv[1]):
    result = dbtRunner().invoke([*command, "--quiet", "--no-send-anonymous-usage-stats"])
    if not result.success:
        sys.exit(f"dbt {' '.join(command)} failed: {result.exception}")

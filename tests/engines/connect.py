"""What `deltactl connect` tells a user to do, done."""

import json
import os
import subprocess


def connect(deltad, folder, *arguments, principal=None):
    """Runs the commands that it suggests, and returns its settings as it prints them."""
    trust = ["--ca-file", deltad.ca_file] if deltad.ca_file else []
    command = [deltad.build_dir / "deltactl", "connect", *arguments, *trust, "--out", folder]
    token = deltad.principal(principal).secret
    env = os.environ | {"DELTAD_URL": deltad.url, "DELTAD_TOKEN": token}
    recipe = json.loads(subprocess.check_output([*command, "--json"], env=env))
    for suggestion in recipe["commands"]:
        subprocess.run(suggestion, shell=True, check=True)
    return recipe["text"]

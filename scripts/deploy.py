"""Send the app to a Hugging Face Space: `python -m scripts.deploy YOUR_NAME/nanogpt-lab`.

`hf upload .` would send the start of every file in the folder, your runs and texts included.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi
from huggingface_hub.errors import HfHubHTTPError

from nanogpt.support.proxies import adopt_proxies

ROOT = Path(__file__).resolve().parent.parent
# A Space has its own rules for storing models, and takes its Python from the README.
LEFT_OUT = (".gitattributes", ".python-version")


def tracked_files(root: Path) -> list[str]:
    listing = subprocess.run(["git", "ls-files", "-z"], cwd=root, check=True, capture_output=True).stdout
    return [name for name in listing.decode().split("\0") if name not in LEFT_OUT and (root / name).is_file()]


def deploy(space: str, root: Path, api: HfApi) -> None:
    files = [CommitOperationAdd(name, root / name) for name in tracked_files(root)]
    api.create_commit(space, files, commit_message="Deploy nanoGPT Lab", repo_type="space")
    print(f"Sent {len(files)} files to {api.endpoint}/spaces/{space}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("space", help="a Gradio Space that you have created")
    space = parser.parse_args().space
    if not (ROOT / ".git").exists():
        sys.exit("error: Only what git tracks is sent, so this needs a clone, not a downloaded archive.")
    adopt_proxies()
    try:
        deploy(space, ROOT, HfApi())
    except HfHubHTTPError as error:
        sys.exit(f"error: The Hub refused. Create the Space, and sign in with `hf auth login`.\n{error}")


if __name__ == "__main__":
    main()

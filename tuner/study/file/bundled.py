"""The studies that come with the package."""

from pathlib import Path


def bundled_studies() -> dict[str, Path]:
    # Found by path and not by import, because a user may have a folder of the same name.
    folder = Path(__file__).parents[3] / "search_spaces"
    return {file.stem: file for file in folder.glob("*.yaml")}
